#pragma once

#include "ringtrain/tune/curves.h"
#include "ringtrain/tune/study.h"
#include "ringtrain/tune/trial_runner.h"

namespace ringtrain {

/// Advances a study. It keeps all of its lasting state in the study's records.
class Controller {
 public:
  Controller(Study& study, TrialRunner& runner, Log& log)
      : study_(study), runner_(runner), log_(log) {}

  /// Call this when the user runs the command again. It restarts interrupted trials, those
  /// that failed by no fault of their own, and all failed ones if no trial has a result yet.
  void resume();
  /// Records the trials that have ended, stops weak ones and starts new ones. Returns whether it
  /// did any of that. If the objective is unknown or the first trials all fail, it stops all trials
  /// and throws. It also throws after a run of failures.
  bool advance();
  /// Ends the running trials, and leaves them to be resumed.
  void suspend();

 private:
  bool collect(bool resuming);
  void conclude(Trial& trial, const TrialEnd& end);
  Trial::Cause find_cause(const Trial& trial, const TrialEnd& end) const;
  void stop_weak_trials();
  void stop_after_run_of_failures();
  void stop_if_first_trials_failed();
  bool start_trials();

  Study& study_;
  TrialRunner& runner_;
  Log& log_;
  std::map<int64_t, Curve> completed_;
  bool compares_evaluations_ = false;
};

}  // namespace ringtrain
