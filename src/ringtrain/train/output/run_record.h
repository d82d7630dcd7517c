#pragma once

#include "ringtrain/checkpoint/run_state.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/train/engine.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// Writes run.json: the resolved settings, command line, library versions, hosts and devices. It
/// keeps the settings of earlier steps if they differ, and sets the state to `running`.
void write_run_record(const TrainSettings& settings, const RunState& state,
                      const Parameters& parameters, const OpenDevice& device,
                      const ExternalDevices* external, const Communicator& communicator);

/// Notes in run.json how the job ended: `finished`, `stopped` or `failed`.
void record_run_state(const Path& folder, const std::string& state, const std::string& reason);

}  // namespace ringtrain
