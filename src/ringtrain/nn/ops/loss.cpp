#include "ringtrain/nn/ops/loss.h"

#include <algorithm>

#include "ringtrain/core/integers.h"
#include "ringtrain/nn/ops.h"

namespace ringtrain {
namespace {

Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count) {
  return tensor.slice(first * tensor.columns(), tensor.shape().with_rows(count));
}

// Each block reads the whole weight twice and adds to its whole gradient, which takes some hundred
// rows to pay for. Blocks are of about one size, and few sizes keep the libraries' plans few.
int64_t logit_block_rows(const Backend& backend, int64_t rows, int64_t columns) {
  const int64_t elements = int64_t{1} << (backend.info().host_memory ? 21 : 28);
  const int64_t max_rows = std::max<int64_t>(elements / columns, 512);
  return rows <= max_rows ? rows : round_up(divide_up(rows, divide_up(rows, max_rows)), 16);
}

constexpr const char* image_loss_fix =
    "End the model's forward() with image_loss(tape, outputs, batch), which picks the loss that "
    "fits the data set.";

void require_labels(const char* loss, const Tensor& labels) {
  if (labels) return;
  refuse(loss, " got no class labels; a batch with regression or multi-label targets has none. ",
         image_loss_fix);
}

void require_targets(const char* loss, const Tensor& input, const Tensor& targets) {
  if (!targets || (targets.dtype() != DType::fp32 && targets.dtype() != DType::bf16)) {
    refuse(loss, " got no float targets; a batch with class labels has none. ", image_loss_fix,
           " Or make the data set again with --target_kind=regression or multi_label.");
  }
  require(input.rows() == targets.rows() && input.columns() == targets.columns(), loss,
          " got outputs of ", input.shape(), " for targets of ", targets.shape(),
          ". Give the last layer one output per target.");
}

Tensor in_fp32(Backend& backend, const Tensor& tensor) {
  if (tensor.dtype() == DType::fp32) return tensor;
  Tensor wide = backend.allocate(DType::fp32, tensor.shape());
  backend.convert(tensor, 1, {wide});
  return wide;
}

}  // namespace

Loss detail::elementwise_loss(Tape& tape, ops::ElementwiseLoss::Kind kind, Variable input,
                              const Tensor& targets, float smoothing) {
  const bool squared = kind == ops::ElementwiseLoss::Kind::squared_error;
  require_targets(squared ? "mean_squared_error" : "binary_cross_entropy", input.value, targets);
  Backend& backend = tape.backend();
  input = flatten(input);
  const Shape& shape = input.value.shape();
  const bool wants_gradient = tape.training() && input.gradient.is_wanted();
  const ops::ElementwiseLoss op{
      .kind = kind,
      .input = input.value,
      .targets = in_fp32(backend, targets).reshaped(shape),
      .smoothing = tape.training() ? smoothing : 0,
      .gradient_scale = tape.loss_scale(),
      .gradient = wants_gradient ? backend.allocate(input.value.dtype(), shape) : Tensor(),
      .values = tape.training() ? Tensor() : backend.allocate(DType::fp32, shape),
      .scores = backend.allocate(DType::fp32, {shape.rows(), ops::TargetScore::fields})};
  backend.run(op);
  if (wants_gradient) input.gradient.add(backend, op.gradient);
  return {.scores = op.scores, .outputs = shape.columns(), .values = op.values};
}

Loss softmax_cross_entropy(Tape& tape, Variable logits, const Tensor& labels, float smoothing,
                           int64_t classes) {
  require_labels("softmax_cross_entropy", labels);
  Backend& backend = tape.backend();
  const Tensor scores = backend.allocate(DType::fp32, {labels.rows(), 3});
  const Tensor predictions =
      tape.training() ? Tensor() : backend.allocate(DType::int32, labels.shape());
  if (tape.training()) logits.value = writable(backend, std::move(logits.value));
  if (classes == 0) classes = logits.value.columns();
  if (predictions) backend.run(ops::BestClasses{logits.value, classes, predictions});
  backend.run(ops::SoftmaxCrossEntropy{.logits = logits.value,
                                       .labels = labels,
                                       .classes = classes,
                                       .smoothing = smoothing,
                                       .gradient_scale = tape.loss_scale(),
                                       .scores = scores});
  logits.gradient.add(backend, logits.value);
  return {.scores = scores, .labels = labels, .predictions = predictions};
}

Loss linear_cross_entropy(Tape& tape, const Variable& input, Parameter& weight,
                          const Tensor& labels, float smoothing) {
  require_labels("linear_cross_entropy", labels);
  tape.note_use(weight);
  const Variable hidden = detail::input_for(tape, input, weight);
  require(labels.rows() == hidden.value.rows(), "there are ", labels.rows(),
          " labels for an input of ", hidden.value.shape());
  Backend& backend = tape.backend();
  const int64_t rows = labels.rows();
  const int64_t block = logit_block_rows(backend, rows, weight.stored_rows);
  const Tensor logits = backend.allocate(tape.compute_type(), {block, weight.stored_rows});
  const Tensor scores = backend.allocate(DType::fp32, {rows, 3});
  const Tensor predictions = tape.training() ? Tensor() : backend.allocate(DType::int32, {rows});
  const Destination gradient = hidden.gradient.destination(backend);
  for (int64_t first = 0; first < rows; first += block) {
    const int64_t count = std::min(block, rows - first);
    const ops::Linear op{.input = rows_of(hidden.value, first, count),
                         .weight = weight.compute_weight,
                         .output = rows_of(logits, 0, count)};
    backend.run(op);
    backend.run(ops::SoftmaxCrossEntropy{.logits = op.output,
                                         .labels = rows_of(labels, first, count),
                                         .classes = weight.shape.rows(),
                                         .smoothing = smoothing,
                                         .gradient_scale = tape.loss_scale(),
                                         .scores = rows_of(scores, first, count)});
    if (!tape.training()) {
      backend.run(
          ops::BestClasses{op.output, weight.shape.rows(), rows_of(predictions, first, count)});
      continue;
    }
    const Tensor part = gradient.tensor ? rows_of(gradient.tensor, first, count) : Tensor();
    backend.run(ops::LinearBackward{op,
                                    {.output = op.output,
                                     .input = {part, gradient.add},
                                     .weight = weight.gradient_destination()}});
  }
  return {.scores = scores, .labels = labels, .predictions = predictions};
}

}  // namespace ringtrain
