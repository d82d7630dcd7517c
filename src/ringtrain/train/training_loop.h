#pragma once

#include "ringtrain/job/stop_signals.h"
#include "ringtrain/train/engine.h"
#include "ringtrain/train/output/output_folder.h"
#include "ringtrain/train/setup/experiment.h"

namespace ringtrain {

/// A run that is ready for its next step.
struct PreparedRun {
  const TrainSettings& settings;
  Experiment& experiment;
  Batching batching;
  Replica& replica;
  Engine& engine;
  OutputFolder& folder;
  /// Writes run.json. `trains` is false if the run is already finished.
  std::function<void(bool trains)> write_record;
};

/// Steps, reports, saves and evaluates. Returns the last evaluation when the run finishes, or
/// nothing if it was asked to stop.
std::optional<Measurement> run_training_loop(const PreparedRun& run, Communicator& communicator,
                                             const StopSignals& signals, Log& log);

}  // namespace ringtrain
