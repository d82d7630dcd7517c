#include <algorithm>
#include <cmath>
#include <limits>

#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

double log_sum_exp(const Matrix& logits, int64_t row, int64_t classes) {
  double largest = logits(row, 0);
  for (int64_t column = 1; column < classes; ++column) {
    largest = std::max(largest, logits(row, column));
  }
  double total = 0;
  for (int64_t column = 0; column < classes; ++column) {
    total += std::exp(logits(row, column) - largest);
  }
  return largest + std::log(total);
}

void softmax_cross_entropy(const SoftmaxCrossEntropy& op) {
  const int64_t rows = op.logits.rows();
  const Matrix logits(op.logits);
  Matrix scores(op.scores.shape());
  Matrix gradient(op.logits.shape());
  for (int64_t row = 0; row < rows; ++row) {
    const int32_t label = op.labels.data<int32_t>()[row];
    if (label < 0) continue;
    const double normalizer = log_sum_exp(logits, row, op.classes);
    const double own = logits(row, label);
    scores(row, 1) = normalizer - own;
    for (int64_t column = 0; column < op.classes; ++column) {
      const double logit = logits(row, column);
      const double target =
          (column == label ? 1.0 - op.smoothing : 0) + double{op.smoothing} / op.classes;
      scores(row, 0) += target * (normalizer - logit);
      scores(row, 2) += logit > own || (logit == own && column < label) ? 1 : 0;
      gradient(row, column) = op.gradient_scale * (std::exp(logit - normalizer) - target);
    }
  }
  scores.store({op.scores});
  if (op.gradient_scale != 0) gradient.store({op.logits});
}

void tally(const Tally& op) {
  const int64_t rows = op.labels.rows();
  const auto* labels = op.labels.data<int32_t>();
  const auto* scores = static_cast<const RowScore*>(op.scores.raw());
  Totals& totals = *static_cast<Totals*>(op.totals.raw());
  for (int64_t row = 0; row < rows; ++row) {
    if (labels[row] < 0) continue;
    totals.count += 1;
    totals.objective += scores[row].objective;
    totals.cross_entropy += scores[row].cross_entropy;
    totals.correct += scores[row].rank == 0 ? 1 : 0;
    totals.correct_top5 += scores[row].rank < 5 ? 1 : 0;
  }
  const auto* offsets = op.sequences.offsets.data<int32_t>();
  for (int64_t sequence = 0; sequence < op.sequences.count(); ++sequence) {
    bool correct = true;
    for (int64_t row = offsets[sequence]; row < offsets[sequence + 1]; ++row) {
      if (labels[row] >= 0 && scores[row].rank != 0) correct = false;
    }
    totals.sequences += 1;
    totals.correct_sequences += correct ? 1 : 0;
  }
}

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

void elementwise_loss(const ElementwiseLoss& op) {
  const bool squared = op.kind == ElementwiseLoss::Kind::squared_error;
  const int64_t outputs = op.input.columns();
  const Matrix input(op.input);
  const Matrix targets(op.targets);
  Matrix scores(op.scores.shape());
  Matrix gradient(op.input.shape());
  Matrix values(op.input.shape());
  for (int64_t at = 0; at < input.size(); ++at) {
    const int64_t row = at / outputs;
    const double x = input[at];
    const double t = (1.0 - op.smoothing) * targets[at] + op.smoothing / 2.0;
    const double loss = squared ? (x - t) * (x - t) : t * softplus(-x) + (1 - t) * softplus(x);
    values[at] = squared ? x : 1 / (1 + std::exp(-x));
    gradient[at] = op.gradient_scale * (squared ? 2.0 : 1.0) * (values[at] - t) / outputs;
    const double error = values[at] - targets[at];
    const bool positive = x > (squared ? 0.5 : 0);
    const bool wanted = targets[at] > 0.5;
    scores(row, 0) += loss / outputs;
    scores(row, 1) += error * error;
    scores(row, 2) += std::abs(error);
    scores(row, 3) += positive && wanted ? 1 : 0;
    scores(row, 4) += positive && !wanted ? 1 : 0;
    scores(row, 5) += !positive && wanted ? 1 : 0;
  }
  scores.store({op.scores});
  gradient.store({op.gradient});
  values.store({op.values});
}

void tally_targets(const TallyTargets& op) {
  const auto* scores = static_cast<const TargetScore*>(op.scores.raw());
  Totals& totals = *static_cast<Totals*>(op.totals.raw());
  for (const TargetScore& score : std::span(scores, op.scores.rows())) {
    totals.count += 1;
    totals.objective += score.objective;
    totals.correct += score.false_positives == 0 && score.false_negatives == 0 ? 1 : 0;
    totals.targets += static_cast<double>(op.outputs);
    totals.squared_error += score.squared_error;
    totals.absolute_error += score.absolute_error;
    totals.true_positives += score.true_positives;
    totals.false_positives += score.false_positives;
    totals.false_negatives += score.false_negatives;
  }
}

}  // namespace

void add_loss_kernels(Kernels& kernels) {
  kernels.add(softmax_cross_entropy, tally, elementwise_loss, tally_targets);
}

}  // namespace ringtrain::reference
