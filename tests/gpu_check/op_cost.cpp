#include "gpu_check/op_cost.h"

#include "ringtrain/device/transfer.h"

namespace ringtrain::gpu_check {
namespace {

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
  OpCost cost = computing(flops_of(op)) +
                moving(op.input, gradients.output, gradients.weight, gradients.bias);
  if (op.activation != Activation::none) cost = cost + moving(op.output);
  if (!gradients.input.tensor) return cost;
  return cost + computing(flops_of(op)) + moving(op.weight, gradients.input);
}

}  // namespace

OpCost cost_of(const Linear& op) { return layer_cost(op) + moving(op.dropout); }

OpCost cost_of(const Linear& op, const LayerGradients& gradients) {
  return layer_cost(op, gradients);
}

OpCost cost_of(const Convolution& op) { return layer_cost(op); }

OpCost cost_of(const Convolution& op, const LayerGradients& gradients) {
  return layer_cost(op, gradients);
}

OpCost cost_of(const PooledConvolution& op) {
  return layer_cost(op.convolution) + moving(op.output);
}

OpCost cost_of(const PooledConvolution& op, const LayerGradients& gradients) {
  return layer_cost(op.convolution, gradients) + moving(op.output);
}

// How many rows of the table the ids name is not known on the host, so those rows are left out.
OpCost cost_of(const Embedding& op) { return moving(op.ids, op.positions, op.dropout, op.output); }

OpCost cost_of(const Embedding& op, const Tensor& output_gradient,
               const Destination& table_gradient) {
  const OpCost reading = moving(op.ids, op.dropout, output_gradient);
  return table_gradient.add ? reading : reading + moving(table_gradient);
}

OpCost cost_of(const ResidualNorm& op) {
  const OpCost norm = moving(op.residual, op.gain, op.bias, op.moments, op.output);
  return op.branch ? norm + moving(op.branch, op.branch_bias, op.dropout, op.sum) : norm;
}

OpCost cost_of(const ResidualNorm& op, const ResidualNormGradients& gradients) {
  return moving(op.gain, op.dropout, op.sum, op.moments, gradients.output, gradients.sum,
                gradients.branch, gradients.gain, gradients.bias, gradients.branch_bias);
}

OpCost cost_of(const SoftmaxCrossEntropy& op) {
  return moving(Destination{op.logits, op.gradient_scale != 0}, op.labels, op.scores);
}

OpCost cost_of(const Update& update) {
  return moving(in_place(update.weight), update.bf16_weight, update.gradient);
}

OpCost cost_of(const Attention& op) {
  return computing(2 * gemm_flops_per_pair(op)) +
         moving(op.query, op.key_value, op.dropout, op.output, op.log_sum_exp);
}

/// One GEMM computes the scores again, and four give the gradients of P, V, Q and K.
OpCost cost_of(const Attention& op, const AttentionGradients& gradients) {
  return computing(5 * gemm_flops_per_pair(op)) +
         moving(op.query, op.key_value, op.dropout, op.output, op.log_sum_exp, gradients.output,
                gradients.query, gradients.key_value);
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
