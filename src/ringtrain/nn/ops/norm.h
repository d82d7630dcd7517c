#pragma once

#include "ringtrain/nn/ops/elementwise.h"

namespace ringtrain {

namespace detail {

/// The last axis has the channels. Each pixel has statistics of its own unless `per_image`.
template <class = void>
Variable normalize(Tape& tape, const Variable& input, bool per_image, ops::Norm op, Parameter& gain,
                   Parameter* bias) {
  const Shape& shape = input.value.shape();
  require(shape.sizes().size() >= 2 && gain.shape == Shape{shape.last()}, gain.name, " of ",
          gain.shape, " cannot take an input of ", shape, ", whose last axis must have that size");
  const int64_t pixels = shape.with_rows(1).with_last(1).elements();
  const Variable sets = reshape(input, per_image ? Shape{shape.rows(), pixels, shape.last()}
                                                 : Shape{shape.rows() * pixels, 1, shape.last()});
  op.input = sets.value;
  op.gain = gain.weight;
  op.bias = bias != nullptr ? bias->weight : Tensor();
  op.moments = tape.backend().allocate(DType::fp32,
                                       {sets.value.rows() * std::max<int64_t>(op.groups, 0), 2});
  const Variable output = run_forward(tape, op, sets.value.dtype(), sets.value.shape());
  tape.record(output, {sets.gradient}, {&gain, bias},
              [op, to = sets.gradient, &gain, bias](Backend& backend, const Tensor& given) {
                backend.run(ops::NormBackward{
                    op, given, to.destination(backend), gain.gradient_or_scratch(backend),
                    bias != nullptr ? bias->gradient_or_scratch(backend) : Destination{}});
              });
  return reshape(output, shape);
}

}  // namespace detail

/// Over the last axis.
template <class = void>
Variable layer_norm(Tape& tape, const Variable& input, Parameter& gain, Parameter& bias,
                    float epsilon) {
  return detail::normalize(tape, input, /*per_image=*/false, {.epsilon = epsilon}, gain, &bias);
}

/// input / sqrt(mean(input^2) + epsilon) * gain, over the last axis.
template <class = void>
Variable rms_norm(Tape& tape, const Variable& input, Parameter& gain, float epsilon) {
  return detail::normalize(tape, input, /*per_image=*/false,
                           {.centered = false, .epsilon = epsilon}, gain, nullptr);
}

/// Over all pixels of an image, in each of `groups` runs of channels. Unlike batch norm, it gives
/// the same result however the batch is shared among ranks.
template <class = void>
Variable group_norm(Tape& tape, const Variable& input, int64_t groups, Parameter& gain,
                    Parameter& bias, float epsilon) {
  return detail::normalize(tape, input, /*per_image=*/true, {.groups = groups, .epsilon = epsilon},
                           gain, &bias);
}

}  // namespace ringtrain
