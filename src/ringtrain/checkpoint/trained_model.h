#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ringtrain/checkpoint/checkpoint_folder.h"
#include "ringtrain/checkpoint/weight_source.h"
#include "ringtrain/parallel/open_device.h"

/// A model from a checkpoint or from Hugging Face, for the commands that do not train it.
namespace ringtrain {

/// The flags that choose one.
struct ModelChoice {
  Path checkpoint;  ///< Or the folder that has it
  std::string pretrained;
  bool download = false;
};

/// A pretrained model gets the state that a run which fine-tunes it would begin with.
FoundCheckpoint find_trained_model(const ModelChoice& choice, Communicator& communicator, Log& log);

/// The stored values, and the defaults of hyperparameters that are newer than the checkpoint.
HParams complete_hparams(const RunState& state);
std::unique_ptr<WeightSource> open_weights(const FoundCheckpoint& found,
                                           const Parameters& parameters);
/// For load_tokenizer(). Empty if the model has none.
std::string read_vocabulary(const FoundCheckpoint& found);

/// The model on each rank's device, in the run's precision unless another is asked for.
struct TrainedModel {
  TrainedModel(const FoundCheckpoint& found, DeviceSettings settings, Communicator& communicator,
               Log& log);

  OpenDevice device;
  std::optional<Replica> replica;
};

}  // namespace ringtrain
