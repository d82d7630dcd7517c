#pragma once

#include <map>
#include <string>

#include "ringtrain/comm/transport/transport.h"
#include "ringtrain/core/clock.h"

namespace ringtrain {

/// Finds out whom a long wait is for, warns, and at last ends the job.
///
/// In a ring every rank waits for its neighbour, which says nothing of who is at fault. So a rank
/// that has waited for a while calls the roll, again and again. Ranks answer from their own waits,
/// and from keep_alive(); whoever does not answer is the culprit. A rank that hears a lower one
/// call leaves the matter to it, so that there is one report. It has no thread: the waits drive it.
class Watchdog {
 public:
  explicit Watchdog(Transport& transport) : transport_(transport) {}

  void set_timeout(double seconds) { timeout_ = seconds; }
  /// In place of half the timeout. It warns even where there is no timeout.
  void set_warning(std::optional<double> seconds) { warning_ = seconds; }
  double timeout() const { return timeout_; }
  void set_advice(std::string advice) { advice_ = std::move(advice); }

  /// A wait has begun, or has made progress.
  void reset();
  /// To be called all through a wait for `place` that makes no progress.
  void watch(std::string_view place);
  void keep_alive();

 private:
  struct Answer {
    double heard_at = 0;  ///< By waited_
    std::string place;
  };

  double patience() const;
  void read_notes(std::string_view place);
  void call_roll_if_due();
  std::string report(std::string_view place) const;

  Transport& transport_;
  double timeout_ = 0;
  std::optional<double> warning_;
  std::string advice_;

  Stopwatch since_watch_;
  Stopwatch since_keep_alive_;
  /// Seconds for which no rank is known to have got anywhere.
  double waited_ = 0;
  double called_at_ = 0;
  bool warned_ = false;
  /// Whether keep_alive() was called since this rank last answered.
  bool worked_ = false;
  std::map<int, Answer> answers_;
};

}  // namespace ringtrain
