#include "ringtrain/train/setup/experiment.h"

#include <algorithm>

#include "ringtrain/data/batch_plan.h"
#include "ringtrain/io/checksum.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/models/tensor2tensor_hparams.h"
#include "ringtrain/train/trainer.h"

namespace ringtrain {
namespace {

std::string set_name(const TrainSettings& settings) {
  const ModelDefinition& model = models().at(settings.model);
  return settings.hparams_set.empty() ? model.default_hparams_set : settings.hparams_set;
}

std::string change(std::string_view name, const auto& before, const auto& now) {
  return concat(name, " was ", before, " and is now ", now);
}

std::vector<std::string> other_problem_or_model(const RunState& saved, const RunState& now) {
  if (saved.problem != now.problem) return {change("--problem", saved.problem, now.problem)};
  if (saved.model != now.model) return {change("--model", saved.model, now.model)};
  if (saved.data_fingerprint == now.data_fingerprint) return {};
  return {concat("the data set in ", now.data_dir.string(), " (", now.data_fingerprint,
                 ") is not the one that it began with (", saved.data_fingerprint, ", then in ",
                 saved.data_dir.string(), ")")};
}

}  // namespace

HParams resolve_hparams(const TrainSettings& settings) {
  Log silent(false);
  return resolve_hparams(settings, silent);
}

HParams resolve_hparams(const TrainSettings& settings, Log& log) {
  const Problem& problem = problems().at(settings.problem);
  const HParamsSet& set = hparams_sets().at(set_name(settings));
  if (set.model != settings.model) {
    refuse("the hyperparameter set ", set_name(settings), " is for --model=", set.model, ", not ",
           settings.model, ". 'ringtrain list' shows the sets.");
  }
  HParams hparams = set.hparams;
  if (problem.max_length > 0 && !hparams.was_overridden("max_length"))
    hparams.define({{"max_length", problem.max_length}});
  apply_user_hparams(hparams, settings.hparams, settings.model, log);
  if (Schedule::needs_train_steps(hparams)) {
    if (settings.epochs) {
      refuse(
          "this learning_rate_schedule ends at --train_steps, so give that in place of "
          "--epochs. Or use cosine_decay with learning_rate_decay_steps.");
    }
    hparams.define({{"train_steps", settings.train_steps}});
  }
  // Reading a copy checks the values without marking them as read.
  const HParams trial = hparams;
  const OptimizerSettings optimizer(trial);
  if (optimizer.kind == OptimizerSettings::Kind::adafactor &&
      settings.device.strategy == Strategy::sharded) {
    refuse(
        "Adafactor needs whole matrices, and has almost no state to shard. Use "
        "--strategy=mirrored.");
  }
  Batching::from(trial, 1);
  return hparams;
}

Features stand_in_features(const TrainSettings& settings) {
  constexpr TextFeatures text{8192, true};
  constexpr ImageFeatures images{32, 32, 3, 10};
  if (settings.problem.starts_with("image_")) return images;
  if (std::ranges::count(problems().at(settings.problem).flags, "vocab_size") > 0) return text;
  try {
    const ModelDefinition& model = models().at(settings.model);
    model.make(HParams(hparams_sets().at(model.default_hparams_set).hparams), text);
    return text;
  } catch (const InputError&) {
    return images;
  }
}

Experiment::Experiment(const TrainSettings& settings, int ranks) {
  HParams hparams = resolve_hparams(settings);
  dataset = open_dataset(settings.data.data_dir, settings.problem);
  settings.early_stopping.check(dataset.features);
  model = models().at(settings.model).make(hparams, dataset.features);
  for (const auto& [name, value] : hparams.values()) {
    // Real numbers, such as dropout rates, do not change a model's architecture.
    if (hparams.was_read(name) && !std::holds_alternative<double>(value)) architecture.insert(name);
  }
  const Batching batching = Batching::from(hparams, ranks);
  refuse_if_nothing_fits(*dataset.train, batching.max_length);
  state = {.problem = settings.problem,
           .model = settings.model,
           .hparams_set = set_name(settings),
           .hparams = std::move(hparams),
           .features = dataset.features,
           .data_dir = absolute(settings.data.data_dir).lexically_normal(),
           .data_fingerprint = dataset.fingerprint,
           .vocabulary_fingerprint = hexadecimal(checksum(dataset.vocabulary)),
           .seed = settings.random_seed.value_or(0),
           .global_batch_size = batching.total,
           .precision = settings.device.compute_type()};
}

void Experiment::resume_from(const RunState& saved, const TrainSettings& settings, Log& log) {
  std::vector<std::string> obstacles = other_problem_or_model(saved, state);
  if (settings.random_seed && *settings.random_seed != saved.seed) {
    obstacles.push_back(change("--random_seed", saved.seed, state.seed));
  }
  std::vector<std::string> changes;
  for (const auto& [name, value] : state.hparams.values()) {
    const auto before = saved.hparams.values().find(name);
    if (before == saved.hparams.values().end() || before->second == value) continue;
    const bool other_state =
        name == "optimizer" &&
        OptimizerSettings(training_hparams().define(saved.hparams.values())).state_names() !=
            OptimizerSettings(state.hparams).state_names();
    (architecture.contains(name) || other_state ? obstacles : changes)
        .push_back(change(name, to_string(before->second), to_string(value)));
  }
  if (!obstacles.empty()) {
    refuse("cannot resume the run in ", settings.output_dir.string(), ":\n", join(obstacles, ";\n"),
           ".\nGive the flags that it began with, or start a new run in another --output_dir.");
  }
  for (const std::string& text : changes) log.info(text);
  if (state.global_batch_size != saved.global_batch_size) {
    log.info("keeping the global batch of ", grouped(saved.global_batch_size),
             " that this run began with, in place of ", grouped(state.global_batch_size));
  }
  state.seed = saved.seed;
  state.global_batch_size = saved.global_batch_size;
  state.step = saved.step;
  state.position = saved.position;
  state.unreported = saved.unreported;
}

}  // namespace ringtrain
