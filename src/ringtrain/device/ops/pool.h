#pragma once

#include <algorithm>

#include "ringtrain/device/ops/contract.h"

namespace ringtrain::ops {

/// The maximum or the mean of each window, channel by channel. Windows that would leave the padded
/// image are left out. A NaN is larger than any number, so that it is seen.
struct Pool {
  enum class Kind : uint8_t { max, average };

  Kind kind = Kind::max;
  Tensor input;  ///< T [images, height, width, channels]
  int64_t window_height = 2;
  int64_t window_width = 2;
  int64_t stride = 2;   ///< On both axes
  int64_t padding = 0;  ///< On every side. It is never the maximum, and is zero in a mean.
  Tensor output;        ///< T [images, out height, out width, channels]

  const char* name() const { return kind == Kind::max ? "max_pool" : "average_pool"; }

  Shape output_shape() const {
    const auto places = [&](size_t axis, int64_t window) {
      return (input.shape()[axis] + 2 * padding - window + stride) / stride;
    };
    return {input.rows(), places(1, window_height), places(2, window_width), input.shape()[3]};
  }

  void validate_inputs(const auto& check) const {
    check.axes("input", input, 4);
    check.compute_type("input", input);
    check.that(stride >= 1 && padding >= 0 && padding < std::min(window_height, window_width),
               "stride ", stride, " and padding ", padding, " do not suit a window of ",
               window_height, " x ", window_width,
               ". The stride must be positive, and the padding less than the window.");
    const Shape& images = input.shape();
    check.that(std::min(images[1], images[2]) >= 1 && images[1] + 2 * padding >= window_height &&
                   images[2] + 2 * padding >= window_width,
               "a window of ", window_height, " x ", window_width, " does not fit the images ",
               images, ". Pool less, or use larger images.");
  }
  void validate(const auto& check) const {
    validate_inputs(check);
    check.tensor("output", output, input.dtype(), output_shape());
  }
};

/// A window's gradient goes to its first maximum in row-major order, or to all its pixels alike.
struct PoolBackward {
  Pool forward;  ///< Needs no output
  Tensor output_gradient;
  Destination input_gradient;

  const char* name() const {
    return forward.kind == Pool::Kind::max ? "max_pool_backward" : "average_pool_backward";
  }

  void validate(const auto& check) const {
    forward.validate_inputs(check);
    check.tensor("the output's gradient", output_gradient, forward.input.dtype(),
                 forward.output_shape());
    check.like("the input's gradient", input_gradient.tensor, forward.input);
  }
};

using PoolOps = List<Pool, PoolBackward>;

}  // namespace ringtrain::ops
