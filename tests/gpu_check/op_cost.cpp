#include "gpu_check/op_cost.h"

#include "ringtrain/device/transfer.h"

namespace ringtrain::gpu_check {
namespace {

double bytes_of(const Tensor& tensor) { return static_cast<double>(tensor.bytes()); }
/// An output that is added to is also read.
double bytes_of(const Destination& to) { return (to.add ? 2 : 1) * bytes_of(to.tensor); }
double bytes_of(const Dropout& dropout) {
  return dropout.rate > 0 ? bytes_of(dropout.row_keys) : 0;
}
/// For a tensor that is read and then written.
Destination in_place(const Tensor& tensor) { return {tensor, true}; }

template <class... Operands>
OpCost moving(const Operands&... operands) {
  return {.bytes = (bytes_of(operands) + ...)};
}

OpCost computing(double flops) { return {.flops = flops}; }

double flops_of(const Linear& op) {
  return 2 * static_cast<double>(op.input.rows() * op.weight.elements());
}

double flops_of(const Convolution& op) {
  return 2 * static_cast<double>(op.output_shape().elements() * op.weight.columns());
}

/// Q K' and P V are one GEMM each.
double gemm_flops_per_pair(const Attention& op) {
  return 2 * static_cast<double>(op.heads * op.head_size());
}

template <class Layer>
OpCost layer_cost(const Layer& op) {
  return computing(flops_of(op)) + moving(op.input, op.weight, op.bias, op.output);
}

template <class Layer>
OpCost layer_cost(const Layer& op, const LayerGradients& gradients) {
  OpCost sum = moving(gradients.output, gradients.bias);
  if (gradients.weight.tensor)
    sum = sum + computing(flops_of(op)) + moving(op.input, gradients.weight);
  if (op.activation != Activation::none) sum = sum + moving(op.output);
  if (!gradients.input.tensor) return sum;
  return sum + computing(flops_of(op)) + moving(op.weight, gradients.input);
}

OpCost cost(const Linear& op) { return layer_cost(op) + moving(op.dropout); }

OpCost cost(const Linear& op, const LayerGradients& gradients) { return layer_cost(op, gradients); }

OpCost cost(const Convolution& op) { return layer_cost(op); }

OpCost cost(const Convolution& op, const LayerGradients& gradients) {
  return layer_cost(op, gradients);
}

OpCost cost(const PooledConvolution& op) { return layer_cost(op.convolution) + moving(op.output); }

OpCost cost(const PooledConvolution& op, const LayerGradients& gradients) {
  return layer_cost(op.convolution, gradients) + moving(op.output);
}

// How many rows of the table the ids name is not known on the host, so those rows are left out.
OpCost cost(const Embedding& op) { return moving(op.ids, op.positions, op.dropout, op.output); }

OpCost cost(const EmbeddingBackward& op) {
  const OpCost reading = moving(op.forward.ids, op.forward.dropout, op.output_gradient);
  return op.table_gradient.add ? reading : reading + moving(op.table_gradient);
}

OpCost cost(const ResidualNorm& op) {
  const OpCost norm = moving(op.residual, op.gain, op.bias, op.moments, op.output);
  return op.branch ? norm + moving(op.branch, op.branch_bias, op.dropout, op.sum) : norm;
}

OpCost cost(const ResidualNorm& op, const ResidualNormGradients& gradients) {
  return moving(op.gain, op.dropout, op.sum, op.moments, gradients.output, gradients.sum,
                gradients.branch, gradients.gain, gradients.bias, gradients.branch_bias);
}

OpCost cost(const SoftmaxCrossEntropy& op) {
  return moving(Destination{op.logits, op.gradient_scale != 0}, op.labels, op.scores);
}

OpCost cost(const Update& update) {
  return moving(in_place(update.weight), update.bf16_weight, update.gradient);
}

OpCost cost(const Attention& op) {
  return computing(2 * gemm_flops_per_pair(op)) +
         moving(op.query, op.key_value, op.dropout, op.output, op.log_sum_exp);
}

/// One GEMM computes the scores again, and four give the gradients of P, V, Q and K.
OpCost cost(const Attention& op, const AttentionGradients& gradients) {
  return computing(5 * gemm_flops_per_pair(op)) +
         moving(op.query, op.key_value, op.dropout, op.output, op.log_sum_exp, gradients.output,
                gradients.query, gradients.key_value);
}

OpCost cost(const Rope& op) {
  const double rotated =
      static_cast<double>(op.rotated_heads()) / (op.rotated_heads() + op.key_value_heads);
  return {.bytes = 2 * rotated * bytes_of(op.values)};
}
OpCost cost(const BiasActivateBackward& op) {
  return moving(op.forward.input, op.forward.bias, in_place(op.gradient), op.bias_gradient);
}
OpCost cost(const FillZero& op) { return moving(op.output); }
OpCost cost(const Tally& op) { return moving(op.scores, op.labels); }
OpCost cost(const ElementwiseLoss& op) {
  return moving(op.input, op.targets, op.gradient, op.values, op.scores);
}
OpCost cost(const TallyTargets& op) { return moving(op.scores); }
OpCost cost(const BestClasses& op) { return moving(op.logits, op.output); }
OpCost cost(const GatherRows& op) { return moving(op.indices, in_place(op.output)); }
OpCost cost(const GuardUpdate& op) { return moving(op.sum_of_squares, in_place(op.guard)); }
OpCost cost(const Adam& op) {
  return cost(op.update) + moving(in_place(op.mean), in_place(op.square));
}
OpCost cost(const Momentum& op) { return cost(op.update) + moving(in_place(op.velocity)); }
OpCost cost(const Adafactor& op) {
  return cost(op.update) + moving(in_place(op.rows), in_place(op.columns));
}

// The other ops name their operands alike. One that fits none of these forms has no roofline.
template <class Operands>
OpCost cost(const Operands& op) {
  if constexpr (requires { cost(op.forward, op.gradients); }) {
    return cost(op.forward, op.gradients);
  } else if constexpr (requires { op.input_gradient; }) {
    return moving(op.forward.input, op.output_gradient, op.input_gradient);
  } else if constexpr (requires { op.left; }) {
    return moving(op.left, op.right, op.output);
  } else if constexpr (requires { moving(op.input, op.output); }) {
    return moving(op.input, op.output);
  } else {
    return {};
  }
}

}  // namespace

OpCost cost_of(const Op& op) {
  return op.visit([](const auto& operands) { return cost(operands); });
}

double AttendedPairs::count(Backend& backend) const {
  const auto queries = to_host<int32_t>(backend, query_offsets_);
  const auto keys = to_host<int32_t>(backend, key_offsets_);
  double pairs = 0;
  for (size_t end = 1; end < queries.size(); ++end) {
    const double rows = queries[end] - queries[end - 1];
    pairs += causal_ ? rows * (rows + 1) / 2 : rows * (keys[end] - keys[end - 1]);
  }
  return pairs;
}

}  // namespace ringtrain::gpu_check
