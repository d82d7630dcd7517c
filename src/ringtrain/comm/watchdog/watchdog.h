#pragma once

#include <map>
#include <memory>
#include <string>

#include "ringtrain/comm/watchdog/announcement.h"
#include "ringtrain/core/clock.h"

namespace ringtrain {

/// Finds the rank that causes a long wait, warns about it, and finally ends the job.
///
/// In a ring every rank waits for its neighbour, so the wait itself does not show which rank is at
/// fault. A rank that has waited for a while therefore sends repeated liveness checks to all ranks.
/// They answer from their own waits and from keep_alive(), and a rank that does not answer is
/// reported. A rank that receives a check from a lower rank lets that rank report, so that there is
/// only one report. The watchdog has no thread: the wait loops call it.
class Watchdog {
 public:
  explicit Watchdog(Transport& transport) : transport_(transport) {}

  void set_timeout(double seconds) { timeout_ = seconds; }
  /// Warns after this time instead of after half the timeout, even if there is no timeout.
  void set_warning(std::optional<double> seconds) { warning_ = seconds; }
  /// The setting that the warning tells the user about.
  void set_timeout_name(std::string name) { timeout_name_ = std::move(name); }
  /// From now on it neither warns nor ends the job, but still answers the other ranks.
  void only_answer() { only_answers_ = true; }
  double timeout() const { return timeout_; }
  void set_advice(std::string advice) { *advice_ = std::move(advice); }
  /// From now on both give the advice that either is set to.
  void share_advice_of(const Watchdog& other) { advice_ = other.advice_; }

  /// Call this when a wait begins or makes progress.
  void reset();
  /// Call this repeatedly while a wait for `label` makes no progress.
  void watch(std::string_view label);
  /// The same, for a caller that says how much time has passed since the last call.
  void watch(std::string_view label, double seconds);
  void keep_alive();

 private:
  struct Answer {
    double received_at = 0;  ///< The value of waited_ when it arrived
    std::string label;
  };

  /// The time on which the schedule of checks and warnings is based. Zero turns them off.
  double time_scale() const;
  void read_control_messages(std::string_view label);
  void check_liveness_if_due();
  void advance_first_check();
  std::string report(std::string_view label) const;

  Transport& transport_;
  double timeout_ = 0;
  bool only_answers_ = false;
  std::string timeout_name_ = "--stall_timeout";
  std::optional<double> warning_;
  std::shared_ptr<std::string> advice_ = std::make_shared<std::string>();

  Stopwatch since_watch_;
  Stopwatch since_keep_alive_;
  /// The seconds for which no rank is known to have made progress.
  double waited_ = 0;
  double checked_at_ = 0;
  /// Set while this rank's first check is under way, which other ranks may be starting too.
  std::optional<Announcement> first_check_;
  /// Whether a rank has answered that first check with `working`.
  bool saw_work_ = false;
  bool warned_ = false;
  /// Whether keep_alive() was called since this rank last answered.
  bool worked_ = false;
  std::map<int, Answer> answers_;
};

}  // namespace ringtrain
