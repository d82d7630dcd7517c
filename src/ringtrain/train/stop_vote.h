#pragma once

#include <array>

#include "ringtrain/comm/communicator.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/job/stop_signals.h"

namespace ringtrain {

/// Signals and clocks differ between ranks, but all ranks must stop, or save, at the same step. So
/// each step all-reduces a vote, which overlaps with the step's computation.
class StopVote {
 public:
  /// A `save_interval` of zero seconds asks for no saves.
  StopVote(Communicator& communicator, const StopSignals& signals, double save_interval);

  void open(int64_t step);
  void close();

  /// The same on every rank, such as "SIGUSR1" or "time limit". It is empty while the run
  /// continues.
  const std::string& stop_reason() const { return stop_reason_; }
  bool save_due() const { return votes_.back() > 0; }
  bool save_half_due() const { return votes_[votes_.size() - 2] > 0; }

  /// This rank's own vote, for checks during long work between two votes.
  bool wants_to_stop() const { return !own_reason().empty(); }
  void restart_save_interval() { since_save_.restart(); }
  /// How long the saves take that a stop must wait for, to stop in time before the job ends.
  void expect_saves_of(double seconds) { save_seconds_ = seconds; }

 private:
  std::string_view own_reason() const;

  Communicator& communicator_;
  const StopSignals& signals_;
  double save_interval_;
  std::optional<double> time_granted_ = seconds_until_job_end();
  Stopwatch since_start_;
  Stopwatch since_save_;
  Stopwatch since_open_;
  double longest_step_ = 0;
  double save_seconds_ = 0;
  /// A count for each signal, then one for the time limit, and two for saving.
  std::array<int64_t, stop_signals.size() + 3> votes_{};
  Communicator::Ticket ticket_ = 0;
  std::string stop_reason_;
};

}  // namespace ringtrain
