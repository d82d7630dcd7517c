#pragma once

#include <deque>

#include "ringtrain/comm/async/call.h"
#include "ringtrain/comm/async/task.h"
#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// Hands a group's calls on GPU arrays to NCCL in order, and notices when they finish.
class GpuQueue {
 public:
  explicit GpuQueue(Communicator& communicator) : communicator_(communicator) {}

  /// Marks the place of the call in the program's stream. Refuses a second GPU.
  void admit(Request& request);
  /// True only once, when the caller must run connect(). All ranks must do so at the same call.
  bool take_connection_duty() { return !std::exchange(connecting_, true); }
  Task connect(int device);

  /// The calls become one NCCL group, so they must be the same on every rank.
  void push(std::vector<SharedRequest> batch);
  /// A send and a receive that wait for each other must be in one NCCL group. So consecutive
  /// messages are held back until the next collective, or until flush().
  void push_message(const SharedRequest& request);
  void flush() { holds_messages_ = false; }

  void advance();
  bool idle() const { return waiting_.empty() && running_.empty(); }

 private:
  using Batch = std::vector<SharedRequest>;

  void launch(const Batch& batch);
  void queue(const Call& call) const;

  Communicator& communicator_;
  int device_ = -1;
  bool connecting_ = false;
  std::unique_ptr<loaded::NcclStream> nccl_;
  std::deque<Batch> waiting_;
  std::deque<Batch> running_;
  bool holds_messages_ = false;  ///< In the last waiting batch
};

}  // namespace ringtrain
