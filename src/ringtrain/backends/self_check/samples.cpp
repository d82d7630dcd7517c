#include "ringtrain/backends/self_check/samples.h"

#include <numeric>
#include <utility>

#include "ringtrain/backends/self_check/operand_maker.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/device/ops/op.h"

namespace ringtrain {
namespace {

using namespace ops;
using Results = OpSample::Results;

constexpr DType fp32 = DType::fp32;
constexpr float dropout_rate = 0.25F;

template <class Layer>
LayerGradients gradients_of(const Layer& layer, const Shape& output, OperandMaker& make) {
  return {.output = make.normal(output),
          .input = {make.output(layer.input.shape())},
          .weight = {make.output(fp32, layer.weight.shape())},
          .bias = {make.output(fp32, layer.bias.shape())}};
}

Results layer_results(const Tensor& output, const LayerGradients& gradients) {
  return {{"the output", output},
          {"the input's gradient", gradients.input.tensor},
          {"the weight's gradient", gradients.weight.tensor},
          {"the bias's gradient", gradients.bias.tensor}};
}

Results run_linear(Backend& backend, DType compute) {
  OperandMaker make(backend, compute);
  const Linear op{.input = make.normal({48, 128}),
                  .weight = make.normal({64, 128}),
                  .bias = make.normal(fp32, {64}),
                  .activation = Activation::relu,
                  .dropout = make.dropout(dropout_rate, 48),
                  .output = make.output({48, 64})};
  backend.run(op);
  // Rounding may put a real output on either side of zero, and the gradient would follow it.
  Linear saved = op;
  saved.output = make.small_integers(compute, op.output.shape());
  const LayerGradients gradients = gradients_of(op, op.output.shape(), make);
  backend.run(LinearBackward{saved, gradients});
  return layer_results(op.output, gradients);
}

void run_unfused(Backend& backend, const PooledConvolution& op, LayerGradients gradients) {
  Convolution first = op.convolution;
  first.output = backend.allocate(op.output.dtype(), first.output_shape());
  Pool pool = op.pool_of(first.output);
  pool.output = op.output;
  backend.run(first);
  backend.run(pool);
  const Tensor given =
      std::exchange(gradients.output, backend.allocate(op.output.dtype(), first.output_shape()));
  backend.run(PoolBackward{pool, given, {gradients.output}});
  backend.run(ConvolutionBackward{first, gradients});
}

Results run_convolution(Backend& backend, DType compute) {
  OperandMaker make(backend, compute);
  PooledConvolution op{.convolution = {.input = make.small_integers(compute, {2, 10, 10, 8}),
                                       .weight = make.small_integers(compute, {16, 3, 3, 8}),
                                       .bias = make.small_integers(fp32, {16}),
                                       .activation = Activation::relu},
                       .output = make.output({2, 4, 4, 16})};
  const LayerGradients gradients = gradients_of(op.convolution, op.output.shape(), make);
  if (backend.supports(op)) {
    op.argmax = backend.allocate(DType::uint8, op.argmax_shape());
    backend.run(op);
    backend.run(PooledConvolutionBackward{op, gradients});
  } else {
    run_unfused(backend, op, gradients);
  }
  return layer_results(op.output, gradients);
}

// Without lengths of keys it is a decoder's self-attention: causal, with dropout, with its queries
// beside the keys and values, and with two heads in a group.
Results run_attention(Backend& backend, DType compute, int64_t head_size,
                      const std::vector<int32_t>& queries, const std::vector<int32_t>& keys) {
  OperandMaker make(backend, compute);
  const auto rows_for = [](const std::vector<int32_t>& lengths) {
    return round_up(std::reduce(lengths.begin(), lengths.end()), 16);
  };
  const int64_t rows = rows_for(queries);
  Attention op{.queries = make.sequences(queries), .key_value_heads = 1};
  if (keys.empty()) {
    op.key_value = make.normal({rows, 4 * head_size});
    op.keys = op.queries;
    op.heads = 2;
    op.causal = true;
    op.dropout = make.dropout(dropout_rate, rows);
  } else {
    op.query = make.normal({rows, head_size});
    op.key_value = make.normal({rows_for(keys), 2 * head_size});
    op.keys = make.sequences(keys);
  }
  op.output = make.output(op.output_shape());
  op.log_sum_exp = make.output(fp32, {op.heads, rows});
  const AttentionGradients gradients{.output = make.normal(op.output_shape()),
                                     .query = op.query ? make.output(op.query.shape()) : Tensor(),
                                     .key_value = make.output(op.key_value.shape())};
  backend.run(op);
  backend.run(AttentionBackward{op, gradients});
  return {{"the output", op.output},
          {"the queries' gradient", gradients.query},
          {"key_value's gradient", gradients.key_value}};
}

Results run_layer_norm(Backend& backend, DType compute, int64_t width, bool branch_bias,
                       bool centered) {
  OperandMaker make(backend, compute);
  const Shape shape{19, width};
  const ResidualNorm op{.residual = make.normal(fp32, shape),
                        .branch = make.normal(shape),
                        .dropout = make.dropout(dropout_rate, shape.rows()),
                        .gain = make.normal(fp32, {width}),
                        .bias = centered ? make.normal(fp32, {width}) : Tensor(),
                        .epsilon = 0.05F,  // Keeps the narrowest rows well conditioned.
                        .sum = make.output(fp32, shape),
                        .moments = make.output(fp32, {shape.rows(), 2}),
                        .output = make.output(shape),
                        .branch_bias = branch_bias ? make.normal(fp32, {width}) : Tensor(),
                        .centered = centered};
  const Destination sum_gradient{make.normal(fp32, shape), /*add=*/true};
  const auto for_parameter = [&] { return Destination{make.output(fp32, {width})}; };
  const ResidualNormGradients gradients{
      .output = make.normal(shape),
      .sum = sum_gradient,
      .branch = make.output(shape),
      .gain = for_parameter(),
      .bias = centered ? for_parameter() : Destination{},
      .branch_bias = branch_bias ? for_parameter() : Destination{}};
  backend.run(op);
  backend.run(ResidualNormBackward{op, gradients});
  return {{"the sum", op.sum},
          {"the output", op.output},
          {"the sum's gradient", gradients.sum.tensor},
          {"the branch's gradient", gradients.branch},
          {"the gain's gradient", gradients.gain.tensor},
          {"the bias's gradient", gradients.bias.tensor},
          {"the gradient of the branch's bias", gradients.branch_bias.tensor}};
}

Results run_rope(Backend& backend, DType compute) {
  OperandMaker make(backend, compute);
  const Rope op{make.normal({9, 4 * 64}), make.indices(9, 7), make.normal(fp32, {7, 64}), 2, 1};
  Rope inverse = op;
  inverse.values = make.normal(op.values.shape());
  inverse.inverse = true;
  backend.run(op);
  backend.run(inverse);
  return {{"the rotation", op.values}, {"its inverse", inverse.values}};
}

Results run_swiglu(Backend& backend, DType compute) {
  OperandMaker make(backend, compute);
  const SwiGlu op{make.normal({9, 256}), make.output({9, 128})};
  const Tensor gradient = make.output(op.input.shape());
  backend.run(op);
  backend.run(SwiGluBackward{op, make.normal(op.output.shape()), {gradient}});
  return {{"the output", op.output}, {"the input's gradient", gradient}};
}

Results run_bias_activate(Backend& backend, DType compute) {
  OperandMaker make(backend, compute);
  const BiasActivate op{make.normal({19, 128}), make.normal(fp32, {128}), Activation::gelu_tanh,
                        make.output({19, 128})};
  const BiasActivateBackward backward{
      op, make.normal(op.output.shape()), {make.output(fp32, {128})}};
  backend.run(op);
  backend.run(backward);
  return {{"the output", op.output},
          {"the input's gradient", backward.gradient},
          {"the bias's gradient", backward.bias_gradient.tensor}};
}

Results run_cross_entropy(Backend& backend, DType compute, int64_t classes) {
  OperandMaker make(backend, compute);
  const SoftmaxCrossEntropy op{.logits = make.normal(compute, {5, round_up(classes, 16)}, 4),
                               .labels = make.indices(5, classes),
                               .classes = classes,
                               .smoothing = 0.1F,
                               .gradient_scale = 1,
                               .scores = make.output(fp32, {5, 3})};
  backend.run(op);
  // Beside a large rank, an error in a loss would look small.
  return {{"the first loss", op.scores.slice(0, {2})},
          {"the scores", op.scores},
          {"the gradient", op.logits}};
}

Results run_embedding(Backend& backend, DType compute) {
  OperandMaker make(backend, compute);
  constexpr int64_t rows = 304;
  const Embedding op{.ids = make.indices(rows, 700),
                     .positions = make.indices(rows, 9),
                     .table = make.normal(fp32, {700, 16}),
                     .timing = make.normal(fp32, {9, 16}),
                     .scale = 4,
                     .dropout = make.dropout(dropout_rate, rows),
                     .output = make.output(fp32, {rows, 16})};
  const Tensor table_gradient = make.output(fp32, op.table.shape());
  const Embedding plain{
      .ids = op.ids, .table = make.normal({700, 16}), .output = make.output(fp32, {rows, 16})};
  backend.run(op);
  backend.run(plain);
  backend.run(EmbeddingBackward{op, make.normal(fp32, op.output.shape()), {table_gradient}});
  return {{"the output", op.output},
          {"the table's gradient", table_gradient},
          {"the plain rows", plain.output}};
}

Tensor filled(Backend& backend, auto value, Shape shape) {
  return to_device(backend, std::vector(shape.elements(), value), shape);
}

// `apply` moves the weights, and returns some of the optimizer's state.
OpSample optimizer_sample(Shape shape, Tensor (*apply)(Backend&, const Update&)) {
  const auto run = [=](Backend& backend, DType compute) -> Results {
    OperandMaker make(backend, compute);
    const Update update{.weight = make.normal(fp32, shape),
                        .bf16_weight = compute == DType::bf16 ? make.output(shape) : Tensor(),
                        .gradient = make.normal(fp32, shape),
                        .guard = filled(backend, 0.0, {UpdateGuard::fields}),
                        .learning_rate = 0.5F};
    const Tensor sum_of_squares = backend.allocate(DType::fp64, {1});
    backend.run(SumSquares{update.gradient, {sum_of_squares}});
    backend.run(GuardUpdate{sum_of_squares, /*clip_norm=*/50, update.guard});
    return {{"its state", apply(backend, update)},
            {"the weights", update.weight},
            {"the bf16 weights", update.bf16_weight}};
  };
  return {"optimizer", run};
}

Tensor apply_adam(Backend& backend, const Update& update) {
  const Adam rule{.update = update,
                  .mean = filled(backend, 1.0F, update.weight.shape()),
                  .square = filled(backend, 1.0F, update.weight.shape()),
                  .beta1 = 0.5F,
                  .beta2 = 0.5F};
  backend.run(rule);
  return rule.square;
}

Tensor apply_momentum(Backend& backend, const Update& update) {
  const Momentum rule{
      .update = update, .velocity = filled(backend, 1.0F, update.weight.shape()), .momentum = 0.5F};
  backend.run(rule);
  return rule.velocity;
}

Tensor apply_adafactor(Backend& backend, const Update& update) {
  const Adafactor rule{.update = update,
                       .rows = filled(backend, 1.0F, {update.weight.rows()}),
                       .columns = filled(backend, 1.0F, {update.weight.columns()}),
                       .decay = 0.5F,
                       .clipping_threshold = 1};
  backend.run(rule);
  return rule.columns;
}

Results run_conversion(Backend& backend, DType compute) {
  OperandMaker make(backend, compute);
  const Shape shape{1003};
  std::vector<uint8_t> pixels(shape.elements());
  std::iota(pixels.begin(), pixels.end(), 0);
  const Tensor image = make.output(shape);
  backend.convert(to_device(backend, pixels, shape), 1, {image});
  const Tensor sum = make.normal(fp32, shape);
  backend.convert(make.normal(shape), 2, {sum, /*add=*/true});
  return {{"the pixels", image}, {"the sum", sum}};
}

Results run_prediction(Backend& backend, DType compute) {
  OperandMaker make(backend, compute);
  const GatherRows gather{.first = make.normal({5, 48}),
                          .second = make.normal({4, 48}),
                          .indices = make.indices(7, 9),
                          .output = make.output({7, 48})};
  backend.run(gather);
  const BestClasses best{make.normal({7, 48}), 37, filled(backend, int32_t{-1}, {7})};
  backend.run(best);
  return {{"the gathered rows", gather.output}, {"the best classes", best.output}};
}

}  // namespace

OpSample linear_sample() { return {"linear", run_linear}; }

OpSample convolution_sample() { return {"convolution", run_convolution}; }

std::vector<OpSample> attention_samples(int64_t head_size) {
  using Lengths = std::vector<int32_t>;
  const auto sample = [=](const Lengths& queries, const Lengths& keys) {
    return OpSample{"attention", [=](Backend& backend, DType compute) {
                      return run_attention(backend, compute, head_size, queries, keys);
                    }};
  };
  return {sample({17, 1, 45}, {}), sample({17, 1, 45}, {33, 16, 5}), sample({137, 3, 121}, {}),
          sample({70, 130}, {131, 69})};
}

std::vector<OpSample> language_model_samples() {
  return {{"RoPE", run_rope}, {"SwiGLU", run_swiglu}, {"bias and GELU", run_bias_activate}};
}

OpSample layer_norm_sample(int64_t width, bool branch_bias, bool centered) {
  return {centered ? "layer norm" : "RMS norm", [=](Backend& backend, DType compute) {
            return run_layer_norm(backend, compute, width, branch_bias, centered);
          }};
}

OpSample cross_entropy_sample(int64_t classes) {
  return {"cross-entropy", [=](Backend& backend, DType compute) {
            return run_cross_entropy(backend, compute, classes);
          }};
}

OpSample embedding_sample() { return {"embedding", run_embedding}; }

std::vector<OpSample> optimizer_samples() {
  return {optimizer_sample({5003}, apply_adam), optimizer_sample({5003}, apply_momentum),
          optimizer_sample({70, 72}, apply_adafactor)};
}

OpSample conversion_sample() { return {"conversion", run_conversion}; }

OpSample prediction_sample() { return {"prediction", run_prediction}; }

}  // namespace ringtrain
