#include "ringtrain/train/setup/memory_check.h"

#include "ringtrain/core/integers.h"
#include "ringtrain/job/memory_limit.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/parallel/shard_ranks.h"
#include "ringtrain/train/trainer.h"

namespace ringtrain {
namespace {

constexpr const char* general_advice = "Choose a smaller model, or ask for more memory per rank.";

/// The longest example that the hyperparameters allow, or zero if they set no limit.
int64_t longest_example(const HParams& hparams) {
  for (const char* name : {"sequence_length", "max_length"}) {
    if (hparams.values().contains(name)) return hparams.integer(name, 0);
  }
  return 0;
}

}  // namespace

MemoryLimit memory_limit_here(const DeviceInfo& device, int64_t ranks_per_node) {
  if (!device.host_memory) {
    const auto bytes = static_cast<double>(device.memory_bytes);
    return {bytes, concat("the GPU has ", byte_size(bytes), " of memory")};
  }
  const double bytes = host_memory_limit();
  return {bytes / static_cast<double>(ranks_per_node),
          concat("this node has ", byte_size(bytes), " of memory for ",
                 counted(ranks_per_node, "rank"))};
}

MemoryCheck::MemoryCheck(const TrainSettings& settings, const RunOutline& run,
                         const RankLayout& layout, std::optional<MemoryLimit> limit)
    : device_(settings.device),
      estimator_{.make_model = [model = settings.model,
                                run] { return models().at(model).make(run.hparams, run.features); },
                 .features = run.features,
                 .optimizer = OptimizerSettings(run.hparams),
                 .layout = layout,
                 .uses_files = true},
      limit_(std::move(limit)),
      is_rough_(run.features_are_guessed) {
  shard_group_size(device_, layout.ranks, layout.ranks_per_node);  // Refuses one that is wrong.
  const Batching batching =
      Batching::from(run.hparams, static_cast<int>(layout.ranks), run.global_batch_size);
  global_batch_ = batching.total;
  micro_batches_ = batching.micro_batches;
  if (std::holds_alternative<TextFeatures>(run.features)) {
    constexpr int64_t usual_sentence = 32;
    const int64_t longest = longest_example(run.hparams);
    smallest_micro_batch_ = std::max(longest, int64_t{1});
    estimator_.sequence_length = has_documents(run.features) || longest == 0
                                     ? std::max(longest, usual_sentence)
                                     : std::min(longest, usual_sentence);
  }
}

/// A rank gets whole windows of documents, however small its share is.
int64_t MemoryCheck::micro_batch(int64_t micro_batches) const {
  const int64_t share = divide_up(global_batch_, estimator_.layout.ranks * micro_batches);
  return has_documents(estimator_.features) ? round_up(share, smallest_micro_batch_) : share;
}

/// The given strategy, and then those that need less memory and more communication.
std::vector<DeviceSettings> MemoryCheck::leaner_strategies() const {
  const RankLayout& layout = estimator_.layout;
  std::vector<DeviceSettings> all{device_};
  if (layout.ranks == 1 || estimator_.optimizer.kind == OptimizerSettings::Kind::adafactor) {
    return all;
  }
  const auto add = [&](Strategy strategy) {
    all.push_back(device_);
    all.back().strategy = strategy;
    all.back().shard_group_size.reset();
  };
  if (device_.strategy == Strategy::mirrored) add(Strategy::sharded);
  const bool has_groups = layout.ranks_per_node > 1 && layout.ranks > layout.ranks_per_node;
  if (!shards_weights(device_.strategy) && has_groups) add(Strategy::hybrid_sharded);
  if (device_.strategy != Strategy::fully_sharded) add(Strategy::fully_sharded);
  return all;
}

std::string MemoryCheck::flags_for(const DeviceSettings& device, int64_t micro_batches) const {
  std::string flags = "--strategy=" + name_of(device.strategy);
  if (device.recompute) flags += " --recompute";
  if (micro_batches != micro_batches_) {
    flags += concat(" --hparams=global_batch_size=", global_batch_,
                    ",gradient_accumulation_steps=", micro_batches);
  }
  if (device.shard_group_size != device_.shard_group_size) flags += ", without --shard_group_size";
  return flags;
}

std::string MemoryCheck::advice() const {
  const char* unit = std::holds_alternative<TextFeatures>(estimator_.features) ? "token" : "image";
  std::vector<std::pair<DeviceSettings, double>> strategies;
  for (const DeviceSettings& device : leaner_strategies()) {
    const double fixed_bytes = estimator_.state_bytes(device) + estimator_.runtime_bytes();
    if (fixed_bytes < limit_->bytes) strategies.emplace_back(device, fixed_bytes);
  }
  if (strategies.empty()) return concat("No strategy fits on these ranks. ", general_advice);
  // Recomputation comes last, because it costs a third more FLOPs.
  for (const bool recompute : {device_.recompute, true}) {
    for (int64_t micro_batches = micro_batches_;; micro_batches *= 2) {
      for (auto& [device, fixed_bytes] : strategies) device.recompute = recompute;
      const int64_t items = micro_batch(micro_batches);
      const double activations = estimator_.activation_bytes(strategies[0].first, items);
      for (const auto& [device, fixed_bytes] : strategies) {
        if (fixed_bytes + activations > limit_->bytes) continue;
        return concat("It would fit, in about ", byte_size(fixed_bytes + activations),
                      ", with a micro-batch of ", counted(items, unit),
                      ". Use these values in place of yours:\n  ",
                      flags_for(device, micro_batches));
      }
      if (items < 2 * smallest_micro_batch_) break;
    }
  }
  return concat("Not even a micro-batch of one example fits. ", general_advice);
}

void MemoryCheck::refuse_oversized_state() const {
  if (state_fits()) return;
  std::string fix;
  try {
    fix = advice();
  } catch (const OutOfMemory&) {
    fix = general_advice;  // The model is too large even for the address space.
  }
  const std::unique_ptr<Model> model = estimator_.make_model();
  refuse("the model has ",
         grouped(model->parameters().count() + model->parameters().frozen_count()),
         " parameters, whose weights, gradients and optimizer state take ",
         byte_size(estimator_.state_bytes(device_)), " on each rank, but ", limit_->origin, ".\n",
         fix);
}

std::string MemoryCheck::report() const try {
  const int64_t items = micro_batch(micro_batches_);
  const MemoryEstimate needed = estimator_.estimate(device_, items);
  const RankLayout& layout = estimator_.layout;
  const bool is_text = std::holds_alternative<TextFeatures>(estimator_.features);
  std::string text = concat(
      "estimated memory per rank: ", byte_size(needed.total()), ", for ",
      counted(layout.ranks, "rank"), layout.on_gpus ? " on GPUs" : " on CPUs", "\n  ",
      byte_size(needed.state),
      " of weights, gradients and optimizer state, with --strategy=", name_of(device_.strategy),
      "\n  ", byte_size(needed.activations), " of activations, for a micro-batch of ",
      counted(items, is_text ? "token" : "image"), "\n  ", byte_size(needed.runtime),
      layout.on_gpus ? " for CUDA and its libraries"
                     : " for the program, and for loading and saving");
  if (is_rough_) text += "\nThe data set is not generated yet, so its shapes are a guess.";
  if (limit_) {
    const bool fits = needed.total() <= limit_->bytes;
    return concat(text, fits ? "\nIt fits: " : "\nIt does not fit: ", limit_->origin, '.',
                  fits ? "" : '\n' + advice());
  }
  for (const DeviceSettings& device : leaner_strategies()) {
    if (device.strategy == device_.strategy) continue;
    text += concat("\nWith --strategy=", name_of(device.strategy), " it would be ",
                   byte_size(needed.total() - needed.state + estimator_.state_bytes(device)), '.');
  }
  return text;
} catch (const std::exception& error) {
  return concat("the memory cannot be estimated here: ", error.what());
}

}  // namespace ringtrain
