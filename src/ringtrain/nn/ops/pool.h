#pragma once

#include "ringtrain/nn/ops/elementwise.h"

namespace ringtrain {

namespace detail {

template <class = void>
Variable pool(Tape& tape, const Variable& input, ops::Pool op) {
  op.input = input.value;
  Variable output = run_forward(tape, op, input.value.dtype(), output_shape_of(op));
  tape.record(output, {input.gradient}, {},
              [op, to = input.gradient](Backend& backend, const Tensor& given) {
                backend.run(ops::PoolBackward{op, given, to.destination(backend)});
              });
  return output;
}

}  // namespace detail

// These take [images, height, width, channels], and leave out a window that would leave the padded
// image. A stride of zero means the window's size.

/// The padding is never the maximum.
template <class = void>
Variable max_pool(Tape& tape, const Variable& input, int64_t window, int64_t stride = 0,
                  int64_t padding = 0) {
  return detail::pool(
      tape, input,
      {ops::Pool::Kind::max, {}, window, window, stride == 0 ? window : stride, padding});
}

/// The padding counts as zeros.
template <class = void>
Variable average_pool(Tape& tape, const Variable& input, int64_t window, int64_t stride = 0,
                      int64_t padding = 0) {
  return detail::pool(
      tape, input,
      {ops::Pool::Kind::average, {}, window, window, stride == 0 ? window : stride, padding});
}

/// Each channel's mean over its whole image, as [images, channels].
template <class = void>
Variable global_average_pool(Tape& tape, const Variable& input) {
  const Shape& images = input.value.shape();
  return flatten(detail::pool(tape, input,
                              {ops::Pool::Kind::average, {}, images[1], images[2], /*stride=*/1}));
}

}  // namespace ringtrain
