#include "ringtrain/train/early_stopping.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/error.h"

namespace ringtrain {

std::string metric_of_tag(const std::string& tag) {
  return tag.starts_with("metrics-") ? tag.substr(tag.rfind('/') + 1) : tag;
}

std::vector<std::string> metrics_of(const Features& features) {
  const TargetKind kind = target_kind_of(features);
  if (kind == TargetKind::regression) return {"loss", "rmse", "mae", "r2"};
  if (kind == TargetKind::multi_label) {
    return {"loss",    "accuracy_per_label", "exact_match", "micro_precision", "micro_recall",
            "micro_f1"};
  }
  std::vector<std::string> names{"loss", "neg_log_perplexity", "accuracy", "accuracy_top5"};
  if (std::holds_alternative<ImageFeatures>(features)) return names;
  names.emplace_back("perplexity");
  if (!has_documents(features))
    names.insert(names.end(), {"accuracy_per_sequence", "approx_bleu_score"});
  return names;
}

bool lower_is_better(const std::string& metric) {
  return metric == "loss" || metric == "perplexity" || metric == "rmse" || metric == "mae";
}

void EarlyStopping::check(const Features& features) const {
  const std::vector<std::string> names = metrics_of(features);
  if (std::ranges::count(names, metric) > 0) return;
  refuse("this problem has no metric '", metric, "' to stop on. ", suggestion(metric, names));
}

bool EarlyStopping::is_due(const std::map<int64_t, double>& history) const {
  if (!steps || history.empty()) return false;
  const double sign = minimize.value_or(lower_is_better(metric)) ? -1 : 1;
  double best = -HUGE_VAL;
  int64_t best_step = history.begin()->first;
  for (const auto& [step, value] : history) {
    if (sign * value > best + delta) std::tie(best, best_step) = std::pair(sign * value, step);
  }
  return history.rbegin()->first - best_step >= *steps;
}

}  // namespace ringtrain
