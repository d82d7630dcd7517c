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

}  // namespace

Loss softmax_cross_entropy(Tape& tape, Variable logits, const Tensor& labels, float smoothing,
                           int64_t classes) {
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
