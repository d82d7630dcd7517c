#pragma once

#include "ringtrain/device/ops/contract.h"

namespace ringtrain::ops {

/// Layer norm, RMS norm and group norm:
///   output = (input - mean) / sqrt(variance + epsilon) * gain + bias
/// Each sample's channels are cut into `groups` runs, and each run has a mean and a variance over
/// all places. A layer norm has one place and one group.
struct Norm {
  static constexpr auto name = "norm";
  Tensor input;  ///< T [samples, places, channels]
  int64_t groups = 1;
  bool centered = true;  ///< Otherwise the mean is taken as zero, as in RMS norm
  Tensor gain;           ///< fp32 [channels]
  Tensor bias;           ///< fp32 [channels], or absent
  float epsilon = 0;
  Tensor moments;  ///< fp32 [samples * groups, 2]: the mean, and 1 / sqrt(variance + epsilon)
  Tensor output;   ///< Like the input

  int64_t places() const { return input.shape()[1]; }
  int64_t channels() const { return input.shape()[2]; }

  void validate_saved(const auto& check) const {
    check.axes("input", input, 3);
    check.compute_type("input", input);
    check.that(input.columns() > 0, "there is nothing to normalize in ", input.shape());
    check.that(groups >= 1 && channels() % groups == 0, groups, " groups do not divide ",
               channels(), " channels");
    check.tensor("gain", gain, DType::fp32, {channels()});
    check.optional("bias", bias, DType::fp32, {channels()});
    check.tensor("moments", moments, DType::fp32, {input.rows() * groups, 2});
  }
  void validate(const auto& check) const {
    validate_saved(check);
    check.like("output", output, input);
  }
};

struct NormBackward {
  static constexpr auto name = "norm_backward";
  Norm forward;  ///< Needs no output
  Tensor output_gradient;
  Destination input_gradient;  ///< Absent if it is not wanted
  Destination gain_gradient;
  Destination bias_gradient;  ///< Present exactly if the bias is

  void validate(const auto& check) const {
    forward.validate_saved(check);
    check.like("the output's gradient", output_gradient, forward.input);
    if (input_gradient.tensor) {
      check.like("the input's gradient", input_gradient.tensor, forward.input);
    }
    check.like("the gain's gradient", gain_gradient.tensor, forward.gain);
    check.like("the bias's gradient", bias_gradient.tensor, forward.bias);
  }
};

/// The joint between two blocks of a pre-norm transformer:
///   sum = residual + dropout(branch + branch_bias);  output = layer_norm(sum) * gain + bias
/// Without a branch, `sum` is the same tensor as `residual`. Unless `centered`, it is an RMS norm.
struct ResidualNorm {
  static constexpr auto name = "residual_norm";
  Tensor residual;  ///< fp32 [rows, width]
  Tensor branch;    ///< T [rows, width], or absent
  Dropout dropout;
  Tensor gain;  ///< fp32 [width]
  Tensor bias;  ///< fp32 [width], or absent
  float epsilon = 0;
  Tensor sum;      ///< fp32 [rows, width]
  Tensor moments;  ///< fp32 [rows, 2]: the mean, and 1 / sqrt(variance + epsilon)
  Tensor output;   ///< T [rows, width]
  /// fp32 [width], or absent: the bias of the Linear that made the branch. Needs a branch.
  Tensor branch_bias;
  bool centered = true;  ///< Otherwise the mean is taken as zero

  void validate_saved(const auto& check) const {
    check.tensor("sum", sum, DType::fp32, {sum.rows(), sum.columns()});
    check.tensor("gain", gain, DType::fp32, {sum.columns()});
    check.tensor("moments", moments, DType::fp32, {sum.rows(), 2});
    check.dropout(dropout, sum.rows());
  }
  void validate(const auto& check) const {
    validate_saved(check);
    check.like("residual", residual, sum);
    check.optional("bias", bias, DType::fp32, gain.shape());
    check.tensor("output", output, check.compute_type("output", output), sum.shape());
    check.optional("branch", branch, output.dtype(), sum.shape());
    check.optional("branch_bias", branch_bias, DType::fp32, gain.shape());
    check.that(branch || sum.raw() == residual.raw(), "without a branch, sum must be the residual");
    check.that(branch || !branch_bias, "branch_bias needs a branch");
  }
};

struct ResidualNormGradients {
  Tensor output;  ///< T. Given.
  /// fp32. With `add` it comes holding what later blocks gave to the sum. It leaves as the sum's
  /// whole gradient, which is also the residual's.
  Destination sum;
  Tensor branch;     ///< T, or absent; overwritten with dropout(the sum's whole gradient)
  Destination gain;  ///< fp32
  Destination bias;  ///< fp32, or absent
  /// fp32, or absent: the column sums of the branch's gradient. Needs that gradient.
  Destination branch_bias;
};

struct ResidualNormBackward {
  static constexpr auto name = "residual_norm_backward";
  ResidualNorm forward;  ///< Needs no residual, branch, biases or output
  ResidualNormGradients gradients;

  void validate(const auto& check) const {
    forward.validate_saved(check);
    const Shape& shape = forward.sum.shape();
    const DType compute = check.compute_type("the output's gradient", gradients.output);
    check.tensor("the output's gradient", gradients.output, compute, shape);
    check.like("the sum's gradient", gradients.sum.tensor, forward.sum);
    check.optional("the branch's gradient", gradients.branch, compute, shape);
    check.like("the gain's gradient", gradients.gain.tensor, forward.gain);
    check.optional("the bias's gradient", gradients.bias.tensor, DType::fp32, forward.gain.shape());
    if (const Tensor& wanted = gradients.branch_bias.tensor) {
      check.that(static_cast<bool>(gradients.branch), "branch_bias's gradient needs the branch's");
      check.like("branch_bias's gradient", wanted, forward.gain);
    }
  }
};

using NormOps = List<Norm, NormBackward, ResidualNorm, ResidualNormBackward>;

}  // namespace ringtrain::ops
