#include "ringtrain/checkpoint/trained_model.h"

#include "ringtrain/checkpoint/checkpoint.h"
#include "ringtrain/models/registry.h"

namespace ringtrain {

TrainedModel::TrainedModel(const FoundCheckpoint& checkpoint, DeviceSettings settings,
                           Communicator& communicator, Log& log) {
  const RunState& state = checkpoint.state;
  std::unique_ptr<Model> model;
  communicator.together("making the model", [&] {
    if (!models().contains(state.model)) {
      refuse("the run's model, ", state.model,
             ", is not built in. Give the --t2t_usr_dir that has it.");
    }
    const ModelDefinition& definition = models().at(state.model);
    // Hyperparameters that are newer than the checkpoint take their defaults.
    HParams hparams = hparams_sets().at(definition.default_hparams_set).hparams;
    model = definition.make(hparams.define(state.hparams.values()), state.features);
  });
  settings.precision = settings.precision.value_or(state.precision);
  device = open_device(settings, communicator, log, model.get());
  replica.emplace(*device.backend, std::move(model), *settings.precision, state.seed);
  restore_checkpoint(checkpoint.path, *replica, {}, communicator);
}

}  // namespace ringtrain
