#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/job/stop_signals.h"
#include "ringtrain/train/engine.h"
#include "ringtrain/train/metrics.h"
#include "ringtrain/train/setup/memory_check.h"

namespace ringtrain {

/// `ringtrain train`. Returns the final evaluation, or nothing if the run saved and stopped on
/// request. Given `external`, those devices compute.
std::optional<Measurement> train(const TrainSettings& settings, Communicator& communicator,
                                 const StopSignals& signals,
                                 const ExternalDevices* external = nullptr);

/// Makes train()'s checks of the flags, the data and the run to resume, as far as a login node can.
/// It writes nothing.
RunOutline check_training(const TrainSettings& settings);

}  // namespace ringtrain
