#include "ringtrain/checkpoint/trained_model.h"

#include "ringtrain/checkpoint/checkpoint.h"
#include "ringtrain/checkpoint/hugging_face/pretrained.h"
#include "ringtrain/data/problems/problems.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/parallel/exchange_memory.h"

namespace ringtrain {

FoundCheckpoint find_trained_model(const ModelChoice& choice, Communicator& communicator,
                                   Log& log) {
  if (choice.pretrained.empty()) return find_checkpoint(choice.checkpoint, communicator, log);
  const Pretrained pretrained =
      Pretrained::find(choice.pretrained, choice.download, communicator, log);
  const auto& [model, values] = pretrained.config;
  RunState state{
      .problem = documents_problem_name,
      .model = model,
      .hparams_set = model + "_finetune",
      .features = TextFeatures{.vocabulary_size = std::get<int64_t>(values.at("vocab_size")),
                               .has_documents = true},
      .pretrained = choice.pretrained};
  state.hparams = hparams_sets().at(state.hparams_set).hparams;
  fit_default_lengths(state.hparams.define(values));
  state.global_batch_size = state.hparams.integer("batch_size", 1);
  return {pretrained.folder, state};
}

HParams complete_hparams(const RunState& state) {
  if (!models().contains(state.model)) {
    refuse("the run's model, ", state.model,
           ", is not built in. Give the --t2t_usr_dir that has it.");
  }
  HParams hparams = hparams_sets().at(models().at(state.model).default_hparams_set).hparams;
  return hparams.define(state.hparams.values());
}

std::unique_ptr<WeightSource> open_weights(const FoundCheckpoint& found,
                                           const Parameters& parameters) {
  return is_directory(found.path) ? Pretrained(found.path).open_weights(parameters)
                                  : open_checkpoint_weights(found.path, parameters);
}

std::string read_vocabulary(const FoundCheckpoint& found) {
  return is_directory(found.path) ? Pretrained(found.path).vocabulary()
                                  : Hdf5File::open(found.path).read_bytes("vocabulary");
}

TrainedModel::TrainedModel(const FoundCheckpoint& found, DeviceSettings settings,
                           Communicator& communicator, Log& log) {
  const RunState& state = found.state;
  std::unique_ptr<Model> model;
  communicator.together("making the model", [&] {
    HParams hparams = complete_hparams(state);
    // A model that is not trained needs no gradients, and no fp32 copy of its bf16 weights.
    hparams.define({{"is_inference", true}});
    model = models().at(state.model).make(hparams, state.features);
  });
  Parameters& parameters = model->parameters();
  const auto weights =
      open_on_first_rank(communicator, [&] { return open_weights(found, parameters); });
  parameters.will_load([](const Parameter&) { return true; });
  settings.precision = settings.precision.value_or(state.precision);
  device = open_device(settings, communicator, log, model.get());
  replica.emplace(*device.backend, std::move(model), *settings.precision, state.seed,
                  shards_weights(settings.strategy)
                      ? training_memory(*device.backend, communicator, settings, state.features)
                      : FlatMemory());
  load_weights(weights.get(), *replica, communicator);
}

}  // namespace ringtrain
