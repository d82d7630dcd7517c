#pragma once

#include "ringtrain/tune/study.h"
#include "ringtrain/tune/trial_runner.h"

/// Running a study to its end.
namespace ringtrain {

/// Gives the study as it stands at the end, or nothing if a signal suspended it.
std::optional<Study> tune_locally(const StudyPlan& plan, TrialRunner& runner, Log& log);

/// A study on Slurm needs no process that outlives the user's login. Each process that advances the
/// study leaves a `successor` in the queue. That is a job of a few seconds, which starts when a
/// trial ends and advances the study again.
struct SlurmTuning {
  enum class Role : uint8_t { starts, watches, succeeds };

  JobRequest successor;
  Role role = Role::watches;
};

/// Returns nothing if the study continues without this process.
std::optional<Study> tune_on_slurm(const StudyPlan& plan, TrialRunner& runner,
                                   const SlurmTuning& slurm, Log& log);

}  // namespace ringtrain
