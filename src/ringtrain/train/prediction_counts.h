#pragma once

#include <optional>

#include "ringtrain/comm/communicator.h"
#include "ringtrain/decode/bleu.h"
#include "ringtrain/nn/replica.h"
#include "ringtrain/train/metrics.h"
#include "ringtrain/train/r_squared.h"

namespace ringtrain {

/// The metrics that need to know what a model predicts, and not only whether it is right.
class PredictionCounts {
 public:
  explicit PredictionCounts(const Features& features);

  void add(const Examples& examples, const Predictions& predicted);
  /// Sums over all ranks.
  void report_in(Measurement& measurement, Communicator& communicator);

 private:
  bool has_bleu_;
  int64_t classes_ = 0;  ///< Zero where there are too many for a confusion matrix
  std::vector<int64_t> confusion_;
  BleuCounts bleu_;
  std::optional<RSquared> r_squared_;  ///< For regression
};

}  // namespace ringtrain
