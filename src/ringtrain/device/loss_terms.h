#pragma once

#include <cmath>

#include "ringtrain/device/host_device.h"
#include "ringtrain/device/ops/loss.h"

/// The arithmetic of ElementwiseLoss and TallyTargets in fp32, which the CPU and CUDA share.
namespace ringtrain::ops {

/// What one output contributes.
struct LossTerm {
  float value;
  float loss;
  float slope;  ///< The loss's derivative
  bool positive;
};

RINGTRAIN_HOST_DEVICE inline LossTerm loss_term(ElementwiseLoss::Kind kind, float x, float target,
                                                float smoothing) {
  const float t = (1 - smoothing) * target + smoothing / 2;
  if (kind == ElementwiseLoss::Kind::squared_error) {
    return {x, (x - t) * (x - t), 2 * (x - t), x > 0.5F};
  }
  // The exponent is never positive, so no logit is large enough to overflow.
  const float decay = expf(-fabsf(x));
  const float probability = (x > 0 ? 1 : decay) / (1 + decay);
  return {probability, (x > 0 ? 1 - t : -t) * x + log1pf(decay), probability - t, x > 0};
}

/// The objective is a sum here, which the caller divides by the number of outputs.
RINGTRAIN_HOST_DEVICE inline void add_term(TargetScore& sums, const LossTerm& term, float target) {
  const float error = term.value - target;
  const bool wanted = target > 0.5F;
  sums.objective += term.loss;
  sums.squared_error += error * error;
  sums.absolute_error += fabsf(error);
  sums.true_positives += term.positive && wanted ? 1 : 0;
  sums.false_positives += term.positive && !wanted ? 1 : 0;
  sums.false_negatives += !term.positive && wanted ? 1 : 0;
}

RINGTRAIN_HOST_DEVICE inline void add_row(Totals& totals, const TargetScore& row, int64_t outputs) {
  totals.count += 1;
  totals.objective += row.objective;
  totals.correct += row.false_positives + row.false_negatives == 0 ? 1 : 0;
  totals.targets += static_cast<double>(outputs);
  totals.squared_error += row.squared_error;
  totals.absolute_error += row.absolute_error;
  totals.true_positives += row.true_positives;
  totals.false_positives += row.false_positives;
  totals.false_negatives += row.false_negatives;
}

}  // namespace ringtrain::ops
