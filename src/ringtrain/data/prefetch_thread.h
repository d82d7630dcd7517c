#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace ringtrain {

/// Runs tasks one at a time, in the order of their submission. So a Split that only its tasks use
/// need not be thread-safe. The destructor waits for the running task, and drops the others.
class PrefetchThread {
 public:
  PrefetchThread();

  /// The future gives the task's result, or throws its exception.
  template <class Task>
  auto submit(Task task) {
    std::packaged_task<decltype(task())()> packaged(std::move(task));
    auto result = packaged.get_future();
    push(std::packaged_task<void()>(std::move(packaged)));
    return result;
  }

 private:
  void push(std::packaged_task<void()> task);
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<std::packaged_task<void()>> tasks_;
  std::jthread thread_;  ///< Last, so that it is joined before the others are destroyed
};

}  // namespace ringtrain
