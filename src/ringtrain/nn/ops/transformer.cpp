#include "ringtrain/nn/ops.h"

namespace ringtrain {
namespace {

Variable look_up(Tape& tape, ops::Embedding op, Parameter& table, Parameter* positions) {
  Variable output = detail::run_forward(tape, op, DType::fp32, op.output_shape());
  tape.record(
      output, {}, {&table, positions},
      [op, &table, positions](Backend& backend, const Tensor& given) {
        if (!table.is_frozen) {
          backend.run(ops::EmbeddingBackward{op, given, table.gradient_destination()});
        }
        if (positions == nullptr || positions->is_frozen) return;
        const ops::Embedding of_positions{
            .ids = op.positions, .table = op.timing, .dropout = op.dropout};
        backend.run(ops::EmbeddingBackward{of_positions, given, positions->gradient_destination()});
      });
  return output;
}

/// Without a bias it is an RMS norm.
NormedSum join_and_normalize(Tape& tape, const Variable& residual, const Variable& branch,
                             const Dropout& dropout, Parameter& gain, Parameter* bias,
                             float epsilon, Parameter* branch_bias) {
  const Variable stream = to_dtype(tape, residual, DType::fp32);
  const Variable joined = to_dtype(tape, branch, tape.compute_type());
  const Shape& shape = stream.value.shape();
  const bool joins = static_cast<bool>(joined.value);
  if (branch_bias != nullptr) {
    require(joined.value.shape() == shape && branch_bias->shape == Shape{shape.columns()},
            branch_bias->name, " of ", branch_bias->shape, " cannot be added to a branch of ",
            joined.value.shape(), " in a residual stream of ", shape);
  }
  NormedSum result{.sum = joins ? tape.output(DType::fp32, shape) : stream};
  ops::ResidualNorm op{.residual = stream.value,
                       .branch = joined.value,
                       .dropout = dropout,
                       .gain = gain.weight,
                       .bias = bias ? bias->weight : Tensor(),
                       .epsilon = epsilon,
                       .sum = result.sum.value,
                       .moments = tape.backend().allocate(DType::fp32, {shape.rows(), 2}),
                       .branch_bias = branch_bias ? branch_bias->weight : Tensor(),
                       .centered = bias != nullptr};
  result.normed = detail::run_forward(tape, op, tape.compute_type(), shape);
  op.residual = op.branch = {};
  ops::ResidualNorm of_sum = op;
  of_sum.residual = op.sum;
  of_sum.branch_bias = {};
  detail::offer_to_run_again(tape, of_sum, result.normed.value);

  // The op writes the sum's gradient even if the stream starts from a constant.
  const Gradient sum = result.sum.gradient.is_wanted() ? result.sum.gradient : Gradient(op.sum);
  tape.record(
      {&gain, bias, branch_bias},
      [op, joins, sum, to_stream = stream.gradient, to_branch = joined.gradient,
       normed = result.normed.gradient, &gain, bias, branch_bias](Backend& backend) {
        if (normed.is_zero() && (!joins || sum.is_zero())) {
          for (Parameter* unused : {&gain, bias, branch_bias}) {
            if (unused != nullptr) unused->add_zero_gradient(backend);
          }
          return;
        }
        const ops::ResidualNormGradients gradients{
            .output = normed.take_to_read(backend),
            .sum = sum.destination(backend),
            .branch = joins ? normed.fresh(backend) : Tensor(),
            .gain = gain.gradient_or_scratch(backend),
            .bias = bias ? bias->gradient_destination() : Destination{},
            .branch_bias = branch_bias ? branch_bias->gradient_destination() : Destination{}};
        backend.run(ops::ResidualNormBackward{op, gradients});
        if (!joins) return;
        to_branch.add(backend, gradients.branch);
        to_stream.add(backend, sum.take_to_read(backend));  // One buffer travels down the stack.
      });
  return result;
}

}  // namespace

Variable embedding(Tape& tape, const PackedText& text, Parameter& table, const Tensor& timing,
                   float scale, const Dropout& dropout) {
  tape.note_use(table, /*in_fp32=*/true);
  return look_up(tape, {text.ids, text.positions, table.weight, timing, scale, dropout}, table,
                 nullptr);
}

Variable embedding(Tape& tape, const PackedText& text, Parameter& table) {
  return look_up(tape, {.ids = text.ids, .table = table.compute_weight}, table, nullptr);
}

Variable embedding_with_positions(Tape& tape, const PackedText& text, Parameter& table,
                                  Parameter& positions, const Dropout& dropout) {
  tape.note_use(positions, /*in_fp32=*/true);
  return look_up(tape,
                 {text.ids, text.positions, table.compute_weight, positions.weight, 1, dropout},
                 table, &positions);
}

NormedSum residual_norm(Tape& tape, const Variable& residual, const Variable& branch,
                        const Dropout& dropout, Parameter& gain, Parameter& bias, float epsilon,
                        Parameter* branch_bias) {
  return join_and_normalize(tape, residual, branch, dropout, gain, &bias, epsilon, branch_bias);
}

NormedSum residual_rms_norm(Tape& tape, const Variable& residual, const Variable& branch,
                            const Dropout& dropout, Parameter& gain, float epsilon,
                            Parameter* branch_bias) {
  return join_and_normalize(tape, residual, branch, dropout, gain, nullptr, epsilon, branch_bias);
}

Variable attention(Tape& tape, const Variable& query, const Variable& key_value,
                   const AttentionPattern& pattern, int64_t heads, const Dropout& dropout,
                   int64_t key_value_heads) {
  const Variable queries = to_dtype(tape, query, tape.compute_type());
  const Variable memory = to_dtype(tape, key_value, tape.compute_type());
  ops::Attention op{.query = queries.value,
                    .key_value = memory.value,
                    .queries = pattern.queries,
                    .keys = pattern.keys,
                    .heads = heads,
                    .causal = pattern.causal,
                    .dropout = dropout,
                    .key_value_heads = key_value_heads};
  const Shape shape = detail::output_shape_of(op);
  if (tape.training()) op.log_sum_exp = tape.backend().allocate(DType::fp32, {heads, shape.rows()});
  Variable output = detail::run_forward(tape, op, tape.compute_type(), shape);
  op.output = output.value;
  tape.record(
      output, {queries.gradient, memory.gradient}, {},
      [op, to_queries = queries.gradient, to_memory = memory.gradient](Backend& backend,
                                                                       const Tensor& given) {
        const ops::AttentionGradients gradients{
            .output = given,
            .query = op.query ? backend.allocate(op.query.dtype(), op.query.shape()) : Tensor(),
            .key_value = backend.allocate(op.key_value.dtype(), op.key_value.shape())};
        backend.run(ops::AttentionBackward{op, gradients});
        if (op.query) to_queries.add(backend, gradients.query);
        to_memory.add(backend, gradients.key_value);
      });
  return output;
}

}  // namespace ringtrain
