#pragma once

#include <functional>
#include <vector>

#include "ringtrain/core/hparams.h"

namespace ringtrain {

/// The learning rate: the product of the factors that `learning_rate_schedule` joins with '*'.
class Schedule {
 public:
  /// Reads only the hyperparameters that the named factors use.
  explicit Schedule(const HParams& hparams);

  /// Whether a factor reads `train_steps`, which no set has: `ringtrain train` adds it.
  static bool needs_train_steps(const HParams& hparams);
  static bool has_factor(const HParams& hparams, std::string_view factor);

  /// The first step is step 0.
  double rate(int64_t step) const;

 private:
  std::vector<std::function<double(double step)>> factors_;
};

}  // namespace ringtrain
