#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "ringtrain/comm/async/group.h"

namespace ringtrain {

/// Runs the groups of a program that cannot poll, and that calls from any thread: PyTorch.
///
/// A thread that waits for a call advances all groups itself. While none does, the engine's
/// progress thread advances them, and that thread sleeps when no call is in flight.
class Engine {
 public:
  enum class Goal : uint8_t {
    done,
    /// As `done`, but a call on a GPU only needs to be in NCCL's stream.
    queued,
    /// As `queued`, for a thread that shares its core with the program's own work.
    queued_in_background,
  };

  Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  /// Another thread may still be waiting at the program's exit, so an engine is closed instead.
  ~Engine() = delete;
  /// Every group must have finished. This waits for all ranks, and ends MPI if the engine began it.
  void close();

  /// Connects all ranks of the job, or those of an MPI communicator, and waits for them.
  Group& connect(std::optional<int> fortran_handle, Matching matching);
  /// No group advances during this call. So the ranks must have met just before it.
  Group& connect(Group& parent, std::span<const int> ranks, Matching matching);

  /// A caller that is about to wait spares the progress thread a wake-up.
  SharedRequest submit(Group& group, Call call, bool will_wait);
  /// Returns whether the goal was reached within `seconds`. With zero, this only polls.
  bool wait(Request& request, Goal goal, double seconds);

  /// Runs `work` while no group advances.
  void exclusively(const std::function<void()>& work);
  void keep_alive();
  /// Ends all ranks, and names this one.
  [[noreturn]] void abort(std::string_view message, ExitCode code);

 private:
  using Lock = std::unique_lock<std::mutex>;

  Lock lock_soon();
  void advance();
  /// Lets go of the lock between two polls.
  void pause(Lock& lock, bool in_background);
  bool needs_progress_thread() const;
  void run_progress_thread();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<int> contenders_ = 0;  ///< The threads that are in lock_soon()
  std::list<Group> groups_;
  int waiters_ = 0;
  Stopwatch since_progress_;
  bool started_mpi_ = false;
  bool stopping_ = false;
  std::thread progress_thread_;
};

}  // namespace ringtrain
