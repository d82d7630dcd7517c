#pragma once

#include <deque>
#include <list>
#include <optional>

#include "ringtrain/comm/async/gpu_queue.h"
#include "ringtrain/comm/async/messages.h"
#include "ringtrain/comm/async/negotiator.h"
#include "ringtrain/comm/timeline/timeline.h"

namespace ringtrain {

/// How the ranks' collectives find their counterparts.
enum class Matching : uint8_t {
  by_order,  ///< As in MPI and torch.distributed
  by_name,   ///< As in Horovod
};

/// A communicator whose calls never block. They run one after the other, inside advance(). An error
/// or a stall there ends the job.
class Group {
 public:
  /// Waits for every rank. `timeline` may be empty.
  Group(std::unique_ptr<Transport> transport, Matching matching, const Path& timeline);

  Communicator& communicator() { return communicator_; }
  Matching matching() const { return negotiator_ ? Matching::by_name : Matching::by_order; }

  /// Refuses a bad call before it starts anything.
  SharedRequest submit(Call call);
  /// Returns whether there was progress.
  bool advance();
  bool idle() const { return open_.empty() && tasks_.empty() && gpu_.idle(); }
  /// See GpuQueue::push_message().
  void flush() { gpu_.flush(); }
  /// Waits for every rank.
  void write_timeline();

 private:
  void start(const SharedRequest& request);
  Task run_in_order(SharedRequest request);
  Task run_cycle();
  void advance_calls();
  /// Returns whether a call has finished.
  bool retire();
  void watch(bool moved);
  /// Ends the job if `work` throws, because buffers are in use and other ranks are waiting.
  void or_abort(const std::function<void()>& work);

  Communicator communicator_;
  Timeline timeline_;
  Messages messages_;
  GpuQueue gpu_;
  std::optional<Negotiator> negotiator_;
  std::deque<Task> tasks_;
  std::list<SharedRequest> open_;  ///< Oldest first
  bool negotiating_ = false;
  Stopwatch since_progress_;
  double watched_at_ = 0;
};

}  // namespace ringtrain
