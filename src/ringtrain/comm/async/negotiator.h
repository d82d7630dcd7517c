#pragma once

#include <list>
#include <map>

#include "ringtrain/comm/async/call.h"
#include "ringtrain/comm/async/task.h"
#include "ringtrain/comm/communicator.h"
#include "ringtrain/core/clock.h"

namespace ringtrain {

/// Matches the ranks' collectives by name, as Horovod does, so that each rank may make them in an
/// order of its own.
class Negotiator {
 public:
  explicit Negotiator(Communicator& communicator) : communicator_(communicator) {}

  /// Refuses a name that is already waiting.
  void check_name(const Call& call) const;
  void add(const SharedRequest& request);

  bool wants_cycle() const;
  /// One cycle, which all ranks run together. It appends the collectives that every rank is ready
  /// for, in the same order on all of them.
  Task negotiate(std::vector<SharedRequest>& ready);

 private:
  struct Proposal;

  std::string encode_waiting() const;
  static std::vector<Proposal> decode(std::string_view text);
  /// This rank's part in the proposed collective, or null if it is not ready.
  SharedRequest answer(const Proposal& proposal, int leader) const;
  SharedRequest zeros_for(const Proposal& proposal, int leader) const;
  Task vote(const std::string& list, int leader, bool all_are_blocked,
            std::vector<SharedRequest>& ready);
  Task end_join();
  void end();

  /// Whether this rank can make no further call unless one of its calls is matched.
  bool is_blocked() const;
  /// Does nothing if this rank waits for no call, which leaves the report to one that does.
  void fail_on_deadlock(const Proposal& missing, int leader) const;
  [[noreturn]] void fail_on_exit_of(int rank, const Call& call) const;
  std::string describe(int rank) const;
  bool has_ended_with(Call::Kind kind) const { return end_ && end_->call.kind == kind; }

  Communicator& communicator_;
  std::list<SharedRequest> waiting_;
  std::map<std::string, std::list<SharedRequest>::iterator, std::less<>> by_name_;
  SharedRequest end_;  ///< A join, or the rank's last call
  Stopwatch since_end_;
  Stopwatch since_cycle_;
  Stopwatch since_change_;  ///< Of the waiting calls
};

}  // namespace ringtrain
