#include "ringtrain/tune/training_study.h"

#include <algorithm>

#include "ringtrain/models/registry.h"
#include "ringtrain/models/tensor2tensor_hparams.h"
#include "ringtrain/train/setup/experiment.h"
#include "ringtrain/train/trainer.h"
#include "ringtrain/tune/curves.h"
#include "ringtrain/tune/space.h"

namespace ringtrain {
namespace {

/// Reads every hyperparameter that a run would read.
void read_all_hparams(const HParams& hparams, const TrainSettings& settings,
                      const Features& features) {
  models().at(settings.model).make(hparams, features);
  const OptimizerSettings optimizer(hparams);
  Batching::from(hparams, 1);
  if (has_documents(features)) Windows::from(hparams);
}

std::vector<HParams::Value> probes_of(const Dimension& dimension) {
  if (!dimension.values.empty()) return dimension.values;
  return {value_at(dimension, 0), value_at(dimension, 0.382), value_at(dimension, 1)};
}

}  // namespace

std::vector<Dimension> effective_dimensions(const HParamsRange& range,
                                            const TrainSettings& settings, const Features& features,
                                            Log& log) {
  const HParams base = resolve_hparams(settings);
  HParams fixed(base.values());
  apply_user_hparams(fixed, settings.hparams, settings.model, log);
  // One value may decide whether another is read, as the optimizer does.
  std::set<std::string> read;
  for (const Dimension& dimension : range.dimensions) {
    for (const HParams::Value& value : probes_of(dimension)) {
      HParams probe = base;
      try {
        if (!fixed.was_overridden(dimension.name)) probe.set(dimension.name, to_string(value));
        read_all_hparams(probe, settings, features);
      } catch (const InputError& error) {
        refuse("the range would try ", dimension.name, '=', to_string(value), ", but ",
               error.what());
      }
      for (const Dimension& other : range.dimensions) {
        if (probe.was_read(other.name)) read.insert(other.name);
      }
    }
  }
  std::vector<Dimension> kept;
  for (const Dimension& dimension : range.dimensions) {
    if (fixed.was_overridden(dimension.name)) {
      log.info(dimension.name, " is left out of the search, because --hparams sets it.");
    } else if (!read.contains(dimension.name)) {
      read_all_hparams(base, settings, features);
      const char* fix = base.was_read("learning_rate_constant")
                            ? " Only the legacy schedule does; transformer_rate_range tunes "
                              "learning_rate_constant instead."
                            : " To tune the rate, use transformer_rate_range with "
                              "--hparams='learning_rate_schedule=constant*rsqrt_decay'.";
      log.warn(dimension.name, " is left out of the search, because this run never reads it.",
               dimension.name == "learning_rate" ? fix : "");
    } else {
      kept.push_back(dimension);
    }
  }
  if (kept.empty())
    refuse("nothing of the range is left to search. Choose another --hparams_range.");
  return kept;
}

void guess_target_kind(Features& features, const std::string& objective,
                       const TrainSettings& settings) {
  auto* image = std::get_if<ImageFeatures>(&features);
  if (image == nullptr) return;
  // A problem that downloads a public set of images has classes.
  if (std::ranges::count(problems().at(settings.problem).flags, "download") > 0) return;
  for (const TargetKind kind :
       {TargetKind::regression, TargetKind::multi_label, TargetKind::classes}) {
    image->target_kind = settings.data.target_kind.value_or(kind);
    if (std::ranges::count(metrics_of(features), metric_of_tag(objective)) > 0) return;
  }
}

std::string evaluation_tag(const std::string& objective, const std::string& problem,
                           const Features& features) {
  std::vector<std::string> tags;
  for (const std::string& metric : metrics_of(features)) {
    const std::string tag = concat("metrics-", problem, '/', metric);
    tags.push_back(metric == "loss" ? metric : tag);
    if (objective == metric || without_targets(objective) == tag) return tags.back();
  }
  refuse("the run does not report '", objective, "'. Its tags are:\n", join(tags, "\n"));
}

}  // namespace ringtrain
