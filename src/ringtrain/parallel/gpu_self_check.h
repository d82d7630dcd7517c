#pragma once

#include "ringtrain/backends/self_check/self_check.h"
#include "ringtrain/parallel/open_device.h"

namespace ringtrain {

/// What a job with these settings checks. `model` may be null.
SelfCheck self_check_for(const DeviceSettings& settings, Model* model);

/// Checks every rank's GPU, and leaves all ranks with the same fast paths. If fused attention is
/// wrong on any rank, all fall back to unfused attention. Any other mismatch ends the job.
/// Returns the outcome for run.json: "passed", "off", or what was wrong with fused attention.
std::string run_self_check(const SelfCheck& check, Backend& gpu, Communicator& communicator,
                           Log& log);

}  // namespace ringtrain
