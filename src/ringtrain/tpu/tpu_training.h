#pragma once

#include <functional>

#include "ringtrain/job/stop_signals.h"
#include "ringtrain/train/engine.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// Refuses a model or a flag that cannot go with --use_tpu.
void check_tpu_flags(const TrainSettings& settings);

/// Every host of a TPU calls this. The first one runs `train` on the devices of all, and all return
/// its exit code together. It also gives `settings` the default precision of those devices.
int run_on_tpu_hosts(TrainSettings& settings, const StopSignals& signals,
                     const std::function<int(const ExternalDevices&)>& train);

/// The devices that the trials of a study on this machine would get. Refuses a TPU that has
/// several hosts.
ExternalDevices survey_tpu(const TrainSettings& settings);

}  // namespace ringtrain
