#include <cmath>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"
#include "ringtrain/device/loss_terms.h"

namespace ringtrain::cpu {
namespace {

int32_t rank_of(const float* logits, int64_t classes, int64_t label) {
  const float own = logits[label];
  int32_t ahead = 0;
  for (int64_t at = 0; at < label; ++at) ahead += logits[at] >= own ? 1 : 0;
  for (int64_t at = label + 1; at < classes; ++at) ahead += logits[at] > own ? 1 : 0;
  return ahead;
}

// Only the first pass over the row reads memory; the others find it in cache. `gradient` may be
// `logits`, and holds the gradient afterwards if there is to be one.
RowScore score_row(const SoftmaxCrossEntropy& op, const float* logits, int64_t label,
                   float* gradient) {
  const int64_t classes = op.classes;
  const float largest = maximum(logits, classes);
  const float own = logits[label] - largest;
  const int32_t rank = rank_of(logits, classes, label);
  const float mean = op.smoothing == 0 ? 0 : sum_over(classes, [=](int64_t at) {
                                               return logits[at] - largest;
                                             }) / classes;
  const float total = exponentiate(logits, largest, classes, gradient);
  if (op.gradient_scale != 0) {
    const float factor = op.gradient_scale / total;
    const float smoothed = op.gradient_scale * op.smoothing / classes;
#pragma omp simd
    for (int64_t at = 0; at < classes; ++at) gradient[at] = gradient[at] * factor - smoothed;
    gradient[label] -= op.gradient_scale * (1 - op.smoothing);
  }
  const float normalizer = std::log(total);
  return {.objective = normalizer - (1 - op.smoothing) * own - op.smoothing * mean,
          .cross_entropy = normalizer - own,
          .rank = static_cast<float>(rank)};
}

void softmax_cross_entropy(CpuBackend& cpu, const SoftmaxCrossEntropy& op) {
  const std::span labels(op.labels.data<int32_t>(), op.labels.elements());
  const int64_t columns = op.logits.columns();
  const bool training = op.gradient_scale != 0;
  const Floats logits(op.logits);
  auto* scores = reinterpret_cast<RowScore*>(op.scores.data<float>());
  Team(cpu.resources(), {op.logits.rows(), columns, columns}).run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      const int64_t offset = row * columns;
      const bool padding = labels[row] < 0;
      float* gradient = training ? logits.draft(offset, part.scratch) : part.scratch;
      scores[row] = padding ? RowScore{}
                            : score_row(op, logits.read(offset, op.classes, part.scratch),
                                        labels[row], gradient);
      if (!training) continue;
      std::fill(gradient + (padding ? 0 : op.classes), gradient + columns, 0.0F);
      logits.commit(offset, columns, gradient);
    }
  });
}

void tally(CpuBackend& /*cpu*/, const Tally& op) {
  const int32_t* labels = op.labels.data<int32_t>();
  const auto* scores = reinterpret_cast<const RowScore*>(op.scores.data<float>());
  Totals& totals = *reinterpret_cast<Totals*>(op.totals.data<double>());
  for (int64_t row = 0; row < op.labels.rows(); ++row) {
    if (labels[row] < 0) continue;
    const auto [objective, cross_entropy, rank] = scores[row];
    totals.count += 1;
    totals.objective += objective;
    totals.cross_entropy += cross_entropy;
    totals.correct += rank == 0 ? 1 : 0;
    totals.correct_top5 += rank < 5 ? 1 : 0;
  }
  const int32_t* offsets = op.sequences.offsets.data<int32_t>();
  for (int64_t sequence = 0; sequence < op.sequences.count(); ++sequence) {
    // A padding row's rank is zero too.
    const bool correct = std::all_of(scores + offsets[sequence], scores + offsets[sequence + 1],
                                     [](const RowScore& score) { return score.rank == 0; });
    totals.sequences += 1;
    totals.correct_sequences += correct ? 1 : 0;
  }
}

void elementwise_loss(CpuBackend& cpu, const ElementwiseLoss& op) {
  const int64_t outputs = op.input.columns();
  const float factor = op.gradient_scale / outputs;
  const Floats input(op.input);
  const float* targets = op.targets.data<float>();
  float* values = op.values.data<float>();
  auto* scores = reinterpret_cast<TargetScore*>(op.scores.data<float>());
  Team(cpu.resources(), {op.input.rows(), outputs, 2 * outputs}).run([&](const Part& part) {
    float* gradient = part.scratch + outputs;
    for (int64_t row = part.begin; row < part.end; ++row) {
      const int64_t offset = row * outputs;
      const float* given = input.read(offset, outputs, part.scratch);
      TargetScore sums;
      for (int64_t at = 0; at < outputs; ++at) {
        const LossTerm term = loss_term(op.kind, given[at], targets[offset + at], op.smoothing);
        add_term(sums, term, targets[offset + at]);
        gradient[at] = factor * term.slope;
        if (values != nullptr) values[offset + at] = term.value;
      }
      sums.objective /= outputs;
      scores[row] = sums;
      if (op.gradient) Floats(op.gradient).copy_in(offset, outputs, gradient);
    }
  });
}

void tally_targets(CpuBackend& /*cpu*/, const TallyTargets& op) {
  const auto* scores = reinterpret_cast<const TargetScore*>(op.scores.data<float>());
  Totals& totals = *reinterpret_cast<Totals*>(op.totals.data<double>());
  for (int64_t row = 0; row < op.scores.rows(); ++row) add_row(totals, scores[row], op.outputs);
}

}  // namespace

void add_loss_kernels(Kernels& kernels) {
  kernels.add(softmax_cross_entropy, tally, elementwise_loss, tally_targets);
}

}  // namespace ringtrain::cpu
