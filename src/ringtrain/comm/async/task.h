#pragma once

#include <coroutine>
#include <functional>
#include <memory>
#include <utility>

namespace ringtrain {

/// A coroutine that is driven by polling. It can `co_await` another Task, or a function that says
/// whether it may continue. So an exchange of several steps reads like blocking code.
class [[nodiscard]] Task {
 public:
  // NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static)
  struct promise_type {
    std::function<bool()> may_continue;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { throw; }

    std::suspend_always await_transform(std::function<bool()> condition) {
      may_continue = std::move(condition);
      return {};
    }
    std::suspend_always await_transform(Task inner) {
      may_continue = [task = std::make_shared<Task>(std::move(inner))] { return task->advance(); };
      return {};
    }
  };
  // NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (handle_) handle_.destroy();
  }

  /// Leaves the task's variables in memory for ever.
  void leak() { handle_ = {}; }

  /// Runs as far as it can without waiting, and returns whether it has ended.
  bool advance() {
    while (!handle_.done()) {
      const std::function<bool()>& may_continue = handle_.promise().may_continue;
      if (may_continue && !may_continue()) return false;
      handle_.resume();
    }
    return true;
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace ringtrain
