#pragma once

#include "ringtrain/checkpoint/run_state.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// Writes run.json: the resolved settings, command line, library versions, hosts and devices.
void write_run_record(const TrainSettings& settings, const RunState& state, int64_t parameters,
                      const OpenDevice& device, const Communicator& communicator);

}  // namespace ringtrain
