#pragma once

#include <map>
#include <optional>
#include <string>

#include "ringtrain/nn/examples.h"

namespace ringtrain {

/// Ends a run whose metric has not improved on its best value by more than `delta` for `steps`
/// steps.
struct EarlyStopping {
  /// Refuses a metric that such a problem's evaluations do not have.
  void check(const Features& features) const;
  /// `history` has the metric by step.
  bool is_due(const std::map<int64_t, double>& history) const;

  std::optional<int64_t> steps;
  std::string metric = "loss";
  double delta = 0.1;
  std::optional<bool> minimize;  ///< By default, lower_is_better(metric)
};

/// Returns "accuracy" for each of "accuracy", "metrics-PROBLEM/accuracy" and
/// "metrics-PROBLEM/targets/accuracy".
std::string metric_of_tag(const std::string& tag);
/// What an evaluation reports for such a problem.
std::vector<std::string> metrics_of(const Features& features);
/// For one of those metrics.
bool lower_is_better(const std::string& metric);

}  // namespace ringtrain
