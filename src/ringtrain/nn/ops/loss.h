#pragma once

#include "ringtrain/nn/batch.h"
#include "ringtrain/nn/loss.h"
#include "ringtrain/nn/ops/forward.h"

namespace ringtrain {

/// `classes` defaults to all columns. If nothing else can read the logits, as when they come
/// straight from a layer, their memory is reused for their gradient.
Loss softmax_cross_entropy(Tape& tape, Variable logits, const Tensor& labels, float smoothing = 0,
                           int64_t classes = 0);

namespace detail {

Loss elementwise_loss(Tape& tape, ops::ElementwiseLoss::Kind kind, Variable input,
                      const Tensor& targets, float smoothing);

}  // namespace detail

// These two are means over the examples and the outputs. There is one target for each element of
// the input, in fp32 or bf16.

template <class = void>
Loss mean_squared_error(Tape& tape, Variable predictions, const Tensor& targets) {
  return detail::elementwise_loss(tape, ops::ElementwiseLoss::Kind::squared_error,
                                  std::move(predictions), targets, 0);
}

/// A target is any number from 0 to 1. In training, `smoothing` moves it towards 0.5.
template <class = void>
Loss binary_cross_entropy(Tape& tape, Variable logits, const Tensor& targets, float smoothing = 0) {
  return detail::elementwise_loss(tape, ops::ElementwiseLoss::Kind::binary_cross_entropy,
                                  std::move(logits), targets, smoothing);
}

/// The loss that fits the batch's kind of targets. Regression ignores `smoothing`.
template <class = void>
Loss image_loss(Tape& tape, Variable outputs, const ImageBatch& batch, float smoothing = 0) {
  if (batch.target_kind == TargetKind::regression) {
    return mean_squared_error(tape, std::move(outputs), batch.targets);
  }
  if (batch.target_kind == TargetKind::multi_label) {
    return binary_cross_entropy(tape, std::move(outputs), batch.targets, smoothing);
  }
  return softmax_cross_entropy(tape, std::move(outputs), batch.labels, smoothing);
}

}  // namespace ringtrain
