#pragma once

#include <span>
#include <vector>

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// The coefficient of determination of each output, averaged over the outputs, as scikit-learn's
/// r2_score gives it.
class RSquared {
 public:
  explicit RSquared(int64_t outputs)
      : sums_(outputs), squared_deviations_(outputs), squared_errors_(outputs) {}

  /// Both are [examples, outputs].
  void add(std::span<const float> predictions, std::span<const float> targets);
  /// Of the examples of all ranks. Every rank must call it.
  double gather(Communicator& communicator, const std::string& label) const;

 private:
  int64_t count_ = 0;
  std::vector<double> sums_;  ///< Of the targets
  /// From this rank's mean. A plain sum of squares would cancel for targets that are far from zero.
  std::vector<double> squared_deviations_;
  std::vector<double> squared_errors_;
};

}  // namespace ringtrain
