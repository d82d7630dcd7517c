#pragma once

#include "ringtrain/device/ops/contract.h"

/// What lies between the two GEMMs of a transformer's feed-forward block.
namespace ringtrain::ops {

/// output = activation(input + bias)
struct BiasActivate {
  static constexpr auto name = "bias_activate";
  Tensor input;  ///< T [rows, width]
  Tensor bias;   ///< fp32 [width]
  Activation activation = Activation::none;
  Tensor output;  ///< Like the input

  void validate_inputs(const auto& check) const {
    check.axes("input", input, 2);
    check.compute_type("input", input);
    check.tensor("bias", bias, DType::fp32, {input.columns()});
  }
  void validate(const auto& check) const {
    validate_inputs(check);
    check.like("output", output, input);
  }
};

struct BiasActivateBackward {
  static constexpr auto name = "bias_activate_backward";
  BiasActivate forward;  ///< Needs no output
  Tensor gradient;       ///< T. It comes as the output's gradient, and leaves as the input's.
  Destination bias_gradient;

  void validate(const auto& check) const {
    forward.validate_inputs(check);
    check.like("the gradient", gradient, forward.input);
    check.like("the bias's gradient", bias_gradient.tensor, forward.bias);
  }
};

/// output = silu(gate) * up
struct SwiGlu {
  static constexpr auto name = "swiglu";
  Tensor input;   ///< T [rows, 2 * width]: the gate's columns, then those of `up`
  Tensor output;  ///< T [rows, width]

  Shape output_shape() const { return {input.rows(), input.columns() / 2}; }

  void validate_inputs(const auto& check) const {
    check.axes("input", input, 2);
    check.compute_type("input", input);
    check.that(input.columns() % 2 == 0, "the input ", input.shape(), " has no equal halves");
  }
  void validate(const auto& check) const {
    validate_inputs(check);
    check.tensor("output", output, input.dtype(), output_shape());
  }
};

struct SwiGluBackward {
  static constexpr auto name = "swiglu_backward";
  SwiGlu forward;  ///< Needs no output
  Tensor output_gradient;
  Destination input_gradient;

  void validate(const auto& check) const {
    forward.validate_inputs(check);
    check.tensor("the output's gradient", output_gradient, forward.input.dtype(),
                 forward.output_shape());
    check.like("the input's gradient", input_gradient.tensor, forward.input);
  }
};

using FeedForwardOps = List<BiasActivate, BiasActivateBackward, SwiGlu, SwiGluBackward>;

}  // namespace ringtrain::ops
