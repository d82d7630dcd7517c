#pragma once

#include "ringtrain/device/ops/contract.h"

namespace ringtrain::ops {

/// Every byte becomes zero.
struct FillZero {
  static constexpr auto name = "fill_zero";
  Tensor output;  ///< Any type and shape, or absent

  void validate(const auto& /*check*/) const {}
};

/// output = input * scale
struct Convert {
  static constexpr auto name = "convert";
  Tensor input;  ///< uint8, fp32 or bf16
  float scale = 1;
  Destination output;  ///< fp32 or bf16, with as many elements. It may be the input.

  void validate(const auto& check) const {
    if (input.dtype() != DType::uint8) check.compute_type("input", input);
    check.flat("output", output.tensor, check.compute_type("output", output.tensor),
               input.elements());
  }
};

void validate_binary(const auto& check, const auto& op) {
  check.compute_type("the left operand", op.left);
  check.like("the right operand", op.right, op.left);
  check.like("output", op.output.tensor, op.left);
}

/// output = left + right
struct Add {
  static constexpr auto name = "add";
  Tensor left;  ///< T, of any shape. The other two are like it.
  Tensor right;
  Destination output;

  void validate(const auto& check) const { validate_binary(check, *this); }
};

/// output = left * right
struct Multiply {
  static constexpr auto name = "multiply";
  Tensor left;  ///< T, of any shape. The other two are like it.
  Tensor right;
  Destination output;

  void validate(const auto& check) const { validate_binary(check, *this); }
};

/// output = dropout(activation(input))
struct Activate {
  static constexpr auto name = "activate";
  Tensor input;  ///< T [rows, ...]
  Activation activation = Activation::none;
  Dropout dropout;
  Tensor output;  ///< Like the input

  void validate(const auto& check) const {
    check.compute_type("input", input);
    check.dropout(dropout, input.rows());
    check.like("output", output, input);
  }
};

struct ActivateBackward {
  static constexpr auto name = "activate_backward";
  Activate forward;  ///< Needs no output, and without an activation no input
  Tensor output_gradient;
  Destination input_gradient;

  void validate(const auto& check) const {
    check.compute_type("the output's gradient", output_gradient);
    check.dropout(forward.dropout, output_gradient.rows());
    if (forward.activation != Activation::none) check.like("input", forward.input, output_gradient);
    check.like("the input's gradient", input_gradient.tensor, output_gradient);
  }
};

/// output[row, output_column + c] = input[row, input_column + c], for each c below `count`.
/// The output's other columns stay as they are.
struct CopyColumns {
  static constexpr auto name = "copy_columns";
  Tensor input;  ///< T [rows, any columns]
  int64_t input_column = 0;
  int64_t count = 0;
  Destination output;  ///< T [rows, any columns]
  int64_t output_column = 0;

  void validate(const auto& check) const {
    check.axes("input", input, 2);
    check.tensor("output", output.tensor, check.compute_type("input", input),
                 {input.rows(), output.tensor.columns()});
    const auto fits = [&](int64_t first, const Tensor& tensor) {
      check.that(first >= 0 && count >= 0 && first + count <= tensor.columns(), count,
                 " columns from ", first, " on do not fit ", tensor.shape());
    };
    fits(input_column, input);
    fits(output_column, output.tensor);
  }
};

using ElementwiseOps =
    List<FillZero, Convert, Add, Multiply, Activate, ActivateBackward, CopyColumns>;

}  // namespace ringtrain::ops
