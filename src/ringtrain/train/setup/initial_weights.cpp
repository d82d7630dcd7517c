#include "ringtrain/train/setup/initial_weights.h"

#include "ringtrain/checkpoint/checkpoint.h"
#include "ringtrain/checkpoint/frozen_weights.h"
#include "ringtrain/checkpoint/trained_model.h"
#include "ringtrain/core/foreign_hparams.h"
#include "ringtrain/nn/lora.h"

namespace ringtrain {
namespace {

FreshParameters fresh_in(const TrainSettings& settings) {
  return {.missing_adapters = true, .head = settings.replace_head};
}

/// Settings such as rope_theta change what the weights mean, but not their shapes.
void warn_of_other_architecture(const HParams::Values& before, const Experiment& experiment,
                                Log& log) {
  const bool had_adapters =
      before.contains("lora_rank") && before.at("lora_rank") != HParams::Value(0);
  for (const std::string& name : experiment.architecture) {
    const bool is_free =
        name.starts_with("lora_")
            ? !had_adapters
            : matches_any(
                  name,
                  "sequence_length attend_across_documents max_position_embeddings vocab_size");
    const HParams::Values& now = experiment.state.hparams.values();
    if (is_free || !before.contains(name) || before.at(name) == now.at(name)) continue;
    log.warn("the weights were trained with ", name, '=', to_string(before.at(name)),
             ", but this run has ", to_string(now.at(name)), ". Set it with --hparams to keep it.");
  }
}

}  // namespace

InitialWeights::InitialWeights(const TrainSettings& settings, Experiment& experiment,
                               Communicator& communicator, Log& log)
    : communicator_(communicator),
      is_random_(!settings.pretrained && settings.warm_start_from.empty()) {
  Parameters& parameters = experiment.model->parameters();
  if (is_random_ && std::ranges::any_of(parameters.all(), is_lora_adapter)) {
    log.warn("LoRA freezes the weights, which are random. Give --pretrained or --warm_start_from.");
  }
  if (is_random_) return;
  const FoundCheckpoint found = settings.pretrained
                                    ? FoundCheckpoint{settings.pretrained->folder}
                                    : find_checkpoint(settings.warm_start_from, communicator, log);
  const Path& path = found.path;
  source_ = open_on_first_rank(communicator, [&] {
    if (settings.pretrained) return settings.pretrained->open_weights(parameters);
    if (!can_read_stored(read_vocabulary(found), experiment.dataset.vocabulary)) {
      log.warn("the weights were trained with another vocabulary, so their embeddings mean other ",
               "subwords. To keep it, give datagen --tokenizer=", settings.warm_start_from.string(),
               '.');
    }
    return open_checkpoint_weights(path, parameters, fresh_in(settings));
  });
  warn_of_other_architecture(found.state.hparams.values(), experiment, log);
  log.info("starting from the weights in ", path.string(),
           settings.replace_head ? ", with a new head" : "");
  parameters.will_load(
      [&](const Parameter& one) { return !fresh_in(settings).may_include(one, parameters); });
}

void InitialWeights::load(const Replica& replica) const {
  if (!is_random_) load_weights(source_.get(), replica, communicator_);
}

void InitialWeights::save_frozen(const Replica& replica, OutputFolder& folder,
                                 RunState& state) const {
  if (replica.parameters().frozen().empty()) return;
  folder.write_once("saving the frozen weights", [&](const Path& path) {
    state.frozen_fingerprint = FrozenWeights::write(
        path, source_.get(), replica.parameters(), state.seed, [&] { communicator_.keep_alive(); });
  });
}

void check_initial_weights(const TrainSettings& settings, const Parameters& parameters) {
  if (settings.pretrained) settings.pretrained->open_weights(parameters);
  const Path& source = settings.warm_start_from;
  if (source.empty() || is_regular_file(source) || !list_checkpoints(source).empty()) return;
  refuse("--warm_start_from names ", source.string(),
         exists(source / "config.json")
             ? ", which is a Hugging Face model. Give it as --pretrained."
         : exists(source) ? ", which holds no checkpoint."
                          : ", which does not exist.");
}

}  // namespace ringtrain
