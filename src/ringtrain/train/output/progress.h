#pragma once

#include <optional>

#include "ringtrain/core/clock.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

/// Shows the progress of training: as a bar on a terminal, and as plain lines in a log file.
class ProgressDisplay {
 public:
  /// `unit` is "images" or "tokens". In every method, `done` is the finished fraction of the run.
  ProgressDisplay(Log& log, std::string unit, double done)
      : log_(log), unit_(std::move(unit)), done_at_start_(done) {}
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { log_.status(""); }

  /// The estimate of the time left ignores what came before.
  void restart_clock() { since_start_.restart(); }
  /// Counts work towards the rate. Evaluations and saves do not count.
  void add(int64_t items, double seconds);
  /// Since the last report.
  double items_per_second() const { return static_cast<double>(items_) / seconds_; }

  double seconds() const { return seconds_; }
  /// Cheap enough for every step.
  void draw(int64_t step, double done);
  /// `results` is a text such as "loss 2.301".
  void report(int64_t step, double done, std::string results);

 private:
  std::string summary(int64_t step, double done) const;

  Log& log_;
  std::string unit_;
  double done_at_start_;
  Stopwatch since_start_;
  Stopwatch since_draw_;
  int64_t items_ = 0;
  double seconds_ = 0;
  std::string results_;
};

}  // namespace ringtrain
