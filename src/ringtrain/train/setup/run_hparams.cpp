#include "ringtrain/train/setup/run_hparams.h"

#include <algorithm>

#include "ringtrain/core/foreign_hparams.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/models/tensor2tensor_hparams.h"
#include "ringtrain/train/trainer.h"

namespace ringtrain {
namespace {

bool asks_for_lora(const std::vector<std::string>& flags) {
  return std::ranges::any_of(split_assignments(join(flags, ",")), [](const auto& assignment) {
    return assignment.first == "lora_rank" && parse_integer(assignment.second) > 0;
  });
}

/// A set that was made for lines has a max_length in place of a sequence_length.
void add_window_hparams(HParams& hparams) {
  const HParams::Values set = hparams.values();
  if (set.contains("attend_across_documents")) return;
  const bool has_length = set.contains("max_length") && set.at("max_length") != HParams::Value(0);
  hparams.define({{"sequence_length", has_length ? set.at("max_length") : Windows().length},
                  {"attend_across_documents", true},
                  {"max_length", 0}});
}

void refuse_other_architecture(const HParams& hparams, const TrainSettings& settings) {
  // Fine-tuning may change the dropout, and may extend the context of RoPE.
  const std::string free =
      concat("attention_dropout embedding_dropout layer_prepostprocess_dropout initializer_range",
             settings.model == "llama" ? " rope_* max_position_embeddings" : "");
  for (const auto& [name, value] : settings.pretrained->config.hparams) {
    if (hparams.values().at(name) == value || matches_any(name, free)) continue;
    refuse("--hparams sets ", name, ", but that is ", to_string(value), " in ",
           settings.pretrained_name, ". Leave it out.");
  }
}

}  // namespace

void adopt_pretrained(TrainSettings& settings, Pretrained pretrained) {
  const std::string& model = pretrained.config.model;
  if (!settings.model.empty() && settings.model != model) {
    refuse("--model is ", settings.model, ", but ", settings.pretrained_name, " is a ", model,
           ". Leave --model out.");
  }
  settings.model = model;
  settings.pretrained = std::move(pretrained);
}

std::string set_name(const TrainSettings& settings) {
  if (!models().contains(settings.model) && settings.model.find('/') != std::string::npos)
    refuse("--model names an architecture. Give a Hugging Face model as --pretrained.");
  const ModelDefinition& model = models().at(settings.model);
  if (!settings.hparams_set.empty()) return settings.hparams_set;
  if (!settings.pretrained) return model.default_hparams_set;
  return settings.model + (asks_for_lora(settings.hparams) ? "_lora" : "_finetune");
}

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
  if (settings.problem == documents_problem_name) add_window_hparams(hparams);
  if (settings.pretrained) hparams.define(settings.pretrained->config.hparams);
  apply_user_hparams(hparams, settings.hparams, settings.model, log);
  if (settings.pretrained) refuse_other_architecture(hparams, settings);
  fit_default_lengths(hparams);
  if (Schedule::needs_train_steps(hparams)) {
    if (settings.epochs) {
      refuse(
          "this learning_rate_schedule ends at --train_steps, so give that in place of "
          "a number of epochs. Or use cosine_decay with learning_rate_decay_steps.");
    }
    hparams.define({{"train_steps", settings.train_steps}});
  }
  // Reading a copy checks the values without marking them as read.
  const HParams trial = hparams;
  const OptimizerSettings optimizer(trial);
  if (optimizer.kind == OptimizerSettings::Kind::adafactor &&
      settings.device.strategy != Strategy::mirrored) {
    refuse(
        "Adafactor needs whole matrices, and has almost no state to shard. Use "
        "--strategy=mirrored.");
  }
  Batching::from(trial, 1);
  Windows::from(trial);
  return hparams;
}

}  // namespace ringtrain
