#include "ringtrain/train/setup/experiment.h"

#include <algorithm>

#include "ringtrain/core/quoting.h"
#include "ringtrain/data/stream_plan.h"
#include "ringtrain/io/checksum.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/train/trainer.h"

namespace ringtrain {
namespace {

std::string change(std::string_view name, const auto& before, const auto& now) {
  return concat(name, " was ", before, " and is now ", now);
}

/// A folder that is gone may have been moved, so then its own name is enough.
bool is_same_model(const Path& saved, const Path& now) {
  std::error_code missing;
  if (saved == now || equivalent(saved, now, missing)) return true;
  const auto name_of = [](const Path& model) { return (model / "").parent_path().filename(); };
  return saved.is_absolute() && !exists(saved, missing) && name_of(saved) == name_of(now);
}

/// The run keeps the data set's tokenizer, and a base model's may have the same tokens as its chat
/// model's.
void warn_of_other_end_token(const Dataset& dataset, const std::string& vocabulary,
                             const std::string& owner, Log& log) {
  if (vocabulary.empty() || vocabulary == dataset.vocabulary) return;
  const auto end_of = [](const std::string& model) {
    const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(model);
    return tokenizer->piece(tokenizer->special_tokens().end);
  };
  if (const std::string ours = end_of(dataset.vocabulary), theirs = end_of(vocabulary);
      ours != theirs) {
    log.warn("the data set's tokenizer ends a text with ", printable(ours), ", but that of ", owner,
             " with ", printable(theirs), ". To keep the model's, make the data set with ",
             shell_quoted("--tokenizer=" + owner), '.');
  }
}

void warn_if_only_warming_up(const HParams& hparams, Log& log) {
  if (!hparams.values().contains("train_steps") || !Schedule::has_factor(hparams, "linear_warmup"))
    return;
  const HParams given(hparams.values());
  const int64_t steps = given.integer("train_steps", 0);
  const int64_t warmup = given.integer("learning_rate_warmup_steps", 0);
  if (steps > warmup) return;
  log.warn(
      "the run has only ", counted(steps, "step"), ", so it ends within its ", grouped(warmup),
      " learning_rate_warmup_steps and will learn little. Lower batch_size, or raise --epochs.");
}

std::vector<std::string> other_problem_or_model(const RunState& saved, const RunState& now) {
  if (saved.problem != now.problem) return {change("--problem", saved.problem, now.problem)};
  if (saved.model != now.model) return {change("--model", saved.model, now.model)};
  if (!now.pretrained.empty() && !is_same_model(saved.pretrained, now.pretrained)) {
    return {change("--pretrained", saved.pretrained.empty() ? "not given" : saved.pretrained,
                   now.pretrained)};
  }
  if (saved.data_fingerprint == now.data_fingerprint) return {};
  return {concat("the data set in ", now.data_dir.string(), " (", now.data_fingerprint,
                 ") is not the one that it began with (", saved.data_fingerprint, ", then in ",
                 saved.data_dir.string(), ")")};
}

}  // namespace

Features stand_in_features(const TrainSettings& settings) {
  constexpr TextFeatures text{8192, true};
  constexpr ImageFeatures images{32, 32, 3, 10};
  if (settings.problem.starts_with("image_")) return images;
  const std::vector<std::string>& flags = problems().at(settings.problem).flags;
  if (std::ranges::count(flags, "vocab_size") > 0) {
    return TextFeatures{settings.pretrained ? 1 : text.vocabulary_size,
                        !settings.problem.starts_with("languagemodel_"),
                        settings.problem == documents_problem_name};
  }
  try {
    const ModelDefinition& model = models().at(settings.model);
    model.make(HParams(hparams_sets().at(model.default_hparams_set).hparams), text);
    return text;
  } catch (const InputError&) {
    return images;
  }
}

void check_lengths(Split& split, const char* name, const Model& model, Log& log) {
  if (split.left_out() > 0) {
    constexpr const char* fix =
        " longer than sequence_length. Raise that with --hparams, to the length that datagen "
        "printed.";
    if (split.size() == 0) refuse("every ", name, " conversation is", fix);
    log.warn("leaving out ", counted(split.left_out(), concat(name, " conversation")), fix);
  }
  const int64_t positions = model.max_positions();
  if (positions == 0 || split.count_longer_than(positions) == 0) return;
  refuse("some ", name, " examples have more tokens than the model's ", grouped(positions),
         " positions. Raise max_position_embeddings, or use --problem=", documents_problem_name,
         '.');
}

bool can_read_stored(const std::string& model, const std::string& data) {
  return model == data || (!model.empty() && !data.empty() &&
                           can_read(*load_tokenizer(model), *load_tokenizer(data)));
}

void check_tokenizer(const Dataset& dataset, const std::string& vocabulary,
                     const std::string& owner) {
  if (vocabulary.empty() || can_read_stored(vocabulary, dataset.vocabulary)) return;
  refuse("the data set was made with another vocabulary than that of ", owner,
         ". Make it again with 'ringtrain datagen ", shell_quoted("--tokenizer=" + owner), "'.");
}

Experiment::Experiment(const TrainSettings& settings, int ranks, Log& log) {
  HParams hparams = resolve_hparams(settings);
  const bool has_windows = settings.problem == documents_problem_name;
  dataset = open_dataset(settings.data.data_dir, settings.problem,
                         has_windows ? Windows::from(hparams) : Windows());
  settings.early_stopping.check(dataset.features);
  if (settings.replace_head && !std::holds_alternative<ImageFeatures>(dataset.features)) {
    refuse(
        "--replace_head is for classifiers of images. For new text, give datagen the run's "
        "--tokenizer, so that the head still fits.");
  }
  const ModelDefinition& definition = models().at(settings.model);
  if (settings.pretrained && std::holds_alternative<TextFeatures>(dataset.features)) {
    const std::string vocabulary = settings.pretrained->vocabulary();
    check_tokenizer(dataset, vocabulary, settings.pretrained_name);
    warn_of_other_end_token(dataset, vocabulary, settings.pretrained_name, log);
  }
  model = definition.make(hparams, dataset.features);
  architecture.insert(definition.architectural_reals.begin(), definition.architectural_reals.end());
  for (const auto& [name, value] : hparams.values()) {
    // Real numbers, such as dropout rates, do not change a model's architecture.
    if (hparams.was_read(name) && !std::holds_alternative<double>(value)) architecture.insert(name);
  }
  const Batching batching = Batching::from(hparams, ranks);
  check_lengths(*dataset.train, "training", *model, log);
  check_lengths(*dataset.dev, "dev", *model, log);
  refuse_if_nothing_fits(*dataset.train, batching.max_length);
  if (has_windows && dataset.train->count_longer_than(batching.total / ranks) > 0) {
    log.warn("a step has ", counted(batching.total, "token"),
             ", which is too few to give each rank a long sequence. ",
             "batch_size counts tokens, and not sequences.");
  }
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
           .precision = settings.device.compute_type(),
           .pretrained = settings.pretrained_name,
           .stream_offsets =
               initial_stream_offsets(*dataset.train, batching.total, batching.max_length)};
  if (std::error_code error; std::filesystem::is_directory(state.pretrained, error)) {
    state.pretrained = std::filesystem::absolute(state.pretrained).lexically_normal();
  }
  define_last_step(settings, state);
  if (has_windows) warn_if_only_warming_up(state.hparams, log);
}

void Experiment::define_last_step(const TrainSettings& settings, const RunState& begun) {
  if (!Schedule::has_factor(state.hparams, "cooldown")) return;
  int64_t steps = settings.train_steps;
  if (settings.epochs) {
    const int64_t max_length = Batching::from(state.hparams, 1).max_length;
    steps = batches_per_epoch(*dataset.train, {begun.global_batch_size, max_length, begun.seed},
                              std::ssize(begun.stream_offsets));
    steps *= std::min(*settings.epochs, INT64_MAX / steps);
  }
  state.hparams.define({{"train_steps", steps}});
}

void Experiment::resume_from(const RunState& saved, const TrainSettings& settings, Log& log) {
  std::vector<std::string> obstacles = other_problem_or_model(saved, state);
  if (settings.random_seed && *settings.random_seed != saved.seed) {
    obstacles.push_back(change("--random_seed", saved.seed, state.seed));
  }
  // Counting an epoch's batches walks through the whole data set, so it is repeated only if needed.
  const bool has_other_batches = saved.seed != state.seed ||
                                 saved.global_batch_size != state.global_batch_size ||
                                 saved.stream_offsets.size() != state.stream_offsets.size();
  if (obstacles.empty() && has_other_batches) define_last_step(settings, saved);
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
  state.stream_offsets = saved.stream_offsets;
  state.unreported = saved.unreported;
  state.pretrained = saved.pretrained;
  state.frozen_fingerprint = saved.frozen_fingerprint;
}

}  // namespace ringtrain
