#pragma once

#include <algorithm>

#include "ringtrain/device/ops/pool.h"

namespace ringtrain::ops {

/// Whether the ops of this file can apply the activation and the dropout themselves. Their backward
/// ops keep no mask, and find both in `output > 0`, which works only for the ReLU.
inline bool layers_can_fuse(Activation activation, const Dropout& dropout = {}) {
  return activation == Activation::relu || (activation == Activation::none && dropout.rate == 0);
}

/// The gradients of a Linear or a Convolution.
struct LayerGradients {
  Tensor output;       ///< T. Given, and may be clobbered if there is an activation.
  Destination input;   ///< T, or absent if it is not wanted
  Destination weight;  ///< fp32. For a Linear it may be absent.
  Destination bias;    ///< fp32; present exactly if the bias is

  void validate(const auto& check, const auto& layer, const Shape& output_shape) const {
    const DType compute = layer.input.dtype();
    check.tensor("the output's gradient", output, compute, output_shape);
    check.optional("the input's gradient", input.tensor, compute, layer.input.shape());
    if (weight.tensor || layer.input.shape().sizes().size() != 2) {
      check.tensor("the weight's gradient", weight.tensor, DType::fp32, layer.weight.shape());
    }
    check.that(!layer.bias == !bias.tensor, "the bias and its gradient go together");
    check.optional("the bias's gradient", bias.tensor, DType::fp32, layer.bias.shape());
  }
};

/// output = dropout(activation(input * weight' + bias))
struct Linear {
  static constexpr auto name = "linear";
  Tensor input;   ///< T [rows, in]
  Tensor weight;  ///< T [out, in]
  Tensor bias;    ///< fp32 [out], or absent
  Activation activation = Activation::none;
  Dropout dropout;
  Tensor output;  ///< T [rows, out]

  Shape output_shape() const { return {input.rows(), weight.rows()}; }

  void validate_inputs(const auto& check) const {
    check.axes("input", input, 2);
    check.tensor("weight", weight, check.compute_type("input", input),
                 {weight.rows(), input.columns()});
    check.optional("bias", bias, DType::fp32, {weight.rows()});
    check.dropout(dropout, input.rows());
    check.that(layers_can_fuse(activation, dropout), "only the ReLU and its dropout are fused");
  }
  void validate(const auto& check) const {
    validate_inputs(check);
    check.tensor("output", output, input.dtype(), output_shape());
  }
};

/// output = activation(input correlated with weight + bias)
struct Convolution {
  static constexpr auto name = "convolution";
  Tensor input;         ///< T [images, height, width, in]
  Tensor weight;        ///< T [out, filter height, filter width, in]
  Tensor bias;          ///< fp32 [out], or absent
  int64_t stride = 1;   ///< On both axes
  int64_t padding = 0;  ///< Zeros on every side; less than the filter's size
  Activation activation = Activation::none;
  Tensor output;  ///< T [images, out height, out width, out]

  Shape output_shape() const {
    const auto places = [&](size_t axis) {
      return (input.shape()[axis] + 2 * padding - weight.shape()[axis]) / stride + 1;
    };
    return {input.rows(), places(1), places(2), weight.rows()};
  }

  void validate_inputs(const auto& check) const {
    check.axes("input", input, 4);
    const Shape& images = input.shape();
    const Shape& filter = weight.shape();
    check.tensor("weight", weight, check.compute_type("input", input),
                 {filter[0], filter[1], filter[2], images[3]});
    check.optional("bias", bias, DType::fp32, {filter[0]});
    check.that(stride >= 1 && padding >= 0 && padding < std::min(filter[1], filter[2]), "stride ",
               stride, " and padding ", padding, " do not suit the weight ", filter,
               ". The stride must be positive, and the padding less than the filter's size.");
    check.that(images[1] + 2 * padding >= filter[1] && images[2] + 2 * padding >= filter[2],
               "the weight ", filter, " is larger than the padded input ", images);
    check.that(layers_can_fuse(activation), "only the ReLU is fused");
  }
  void validate(const auto& check) const {
    validate_inputs(check);
    check.tensor("output", output, input.dtype(), output_shape());
  }
};

/// What the backward ops of Linear and Convolution check.
void validate_backward(const auto& check, const auto& layer, const LayerGradients& gradients) {
  if (layer.activation == Activation::none) {
    layer.validate_inputs(check);
  } else {
    layer.validate(check);
  }
  gradients.validate(check, layer, layer.output_shape());
}

struct LinearBackward {
  static constexpr auto name = "linear_backward";
  Linear forward;  ///< Needs its output only after an activation
  LayerGradients gradients;

  void validate(const auto& check) const { validate_backward(check, forward, gradients); }
};

struct ConvolutionBackward {
  static constexpr auto name = "convolution_backward";
  Convolution forward;  ///< Needs its output only after an activation
  LayerGradients gradients;

  void validate(const auto& check) const { validate_backward(check, forward, gradients); }
};

/// A Convolution, and the maximum of each window x window square of its output. The squares do not
/// overlap, and a ragged edge is left out. The backend need never hold the unpooled output, and may
/// compare the values before it rounds them to T. Backends support this only where it pays.
struct PooledConvolution {
  static constexpr auto name = "pooled_convolution";
  Convolution convolution;  ///< Its output is absent
  int64_t window = 2;
  Tensor output;  ///< T [images, out height / window, out width / window, out]
  Tensor argmax;  ///< uint8, of argmax_shape(). Its contents are the backend's own business.

  Shape output_shape() const {
    const Shape whole = convolution.output_shape();
    return {whole[0], whole[1] / window, whole[2] / window, whole[3]};
  }
  /// It has room to pad the channels to whole vectors.
  Shape argmax_shape() const {
    const Shape pooled = output_shape();
    return {pooled[0], pooled[1], pooled[2], (pooled[3] + 31) / 32 * 32};
  }
  /// The second of the two ops that this one stands for, without its output.
  Pool pool_of(const Tensor& unpooled) const {
    return {.input = unpooled, .window_height = window, .window_width = window, .stride = window};
  }

  void validate_inputs(const auto& check) const {
    convolution.validate_inputs(check);
    const Shape whole = convolution.output_shape();
    check.that(window >= 1 && window <= std::min(whole[1], whole[2]), "a window of ", window,
               " does not fit the images ", whole, ". Pool less, or use larger images.");
  }
  void validate(const auto& check) const {
    validate_inputs(check);
    check.tensor("output", output, convolution.input.dtype(), output_shape());
    check.tensor("argmax", argmax, DType::uint8, argmax_shape());
  }
};

struct PooledConvolutionBackward {
  static constexpr auto name = "pooled_convolution_backward";
  PooledConvolution forward;
  LayerGradients gradients;

  void validate(const auto& check) const {
    forward.validate(check);
    gradients.validate(check, forward.convolution, forward.output_shape());
  }
};

using LayerOps = List<Linear, LinearBackward, Convolution, ConvolutionBackward, PooledConvolution,
                      PooledConvolutionBackward>;

}  // namespace ringtrain::ops
