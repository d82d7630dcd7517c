#pragma once

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"
#include "ringtrain/core/process.h"
#include "ringtrain/tune/sampler.h"

namespace ringtrain {

struct StudyPlan {
  Path folder;
  Sampler sampler;
  std::string objective;  ///< A tag
  Arguments task;         ///< The flags of `train` or the command, without a trial's values
  /// Other things that must not change for results to be comparable, such as the data's
  /// fingerprint.
  std::map<std::string, std::string> conditions;
  int64_t parallel = 1;
  bool median_rule = false;
};

/// A study's records: study.json, and one file per trial. Only the process that holds the folder's
/// claim constructs a Study, so there is one writer.
class Study {
 public:
  /// Refuses to resume with another range, objective or task once a trial has a result.
  Study(StudyPlan plan, Log& log);

  const StudyPlan& plan() const { return plan_; }
  /// By id.
  const std::vector<Trial>& trials() const { return trials_; }
  int64_t count(Trial::State state) const;
  bool has_a_result() const {
    return count(Trial::State::completed) + count(Trial::State::stopped) > 0;
  }
  bool is_finished() const;
  /// The best completed trial, or null if none has completed.
  const Trial* best() const;
  /// For whatever the trial writes.
  Path folder_of(int64_t id) const;

  /// Adds a trial under the lowest free id.
  Trial add_trial();
  void record(const Trial& trial);

  std::string json() const;
  std::string table_heading() const;
  std::string table_row(const Trial& trial) const;
  /// The best trials, and the best one's values as flags.
  std::string summary(bool for_train) const;
  std::string html() const;

 private:
  void read_trials(Log& log);
  void set_aside(int64_t id) const;
  Path record_of(int64_t id) const;

  StudyPlan plan_;
  std::vector<Trial> trials_;
};

}  // namespace ringtrain
