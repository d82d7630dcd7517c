#pragma once

#include <span>
#include <vector>

#include "ringtrain/tune/trial.h"

/// Tells a trial that failed by its own fault from one that the machine failed.
namespace ringtrain {

/// The recorded cause, or else what the trial's error text shows.
Trial::Cause cause_of(const Trial& failed);

/// The trials that have ended last, if so many of them failed that the study should stop.
std::vector<Trial> run_of_failures(std::span<const Trial> trials);

/// The failed trials that deserve another attempt when the user resumes the study.
std::vector<Trial> trials_to_retry(std::span<const Trial> trials);

}  // namespace ringtrain
