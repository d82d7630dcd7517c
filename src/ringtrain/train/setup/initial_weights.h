#pragma once

#include <memory>

#include "ringtrain/train/output/output_folder.h"
#include "ringtrain/train/setup/experiment.h"

namespace ringtrain {

/// The weights that a new run begins with: from --pretrained, from --warm_start_from, or random.
class InitialWeights {
 public:
  /// Checks the files, and tells the model which parameters need no random values.
  InitialWeights(const TrainSettings& settings, Experiment& experiment, Communicator& communicator,
                 Log& log);

  void load(const Replica& replica) const;
  /// Writes the frozen ones into the run's folder, and notes them in the state.
  void save_frozen(const Replica& replica, OutputFolder& folder, RunState& state) const;

 private:
  Communicator& communicator_;
  bool is_random_;
  std::unique_ptr<WeightSource> source_;
};

/// Makes the same checks without a job.
void check_initial_weights(const TrainSettings& settings, const Parameters& parameters);

}  // namespace ringtrain
