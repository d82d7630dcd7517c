// Softmax cross-entropy with label smoothing, in two passes over the logits.
//
// A group of threads takes a row: one thread for ten classes, and a whole block for a large
// vocabulary. Its members take the row's chunks in turn.
//
// The first pass is an online softmax. Each thread keeps the largest logit that it has seen and the
// sum of exp(logit - largest), and rescales that sum when the largest grows. It also sums the
// logits, for the smoothing, and counts the classes that beat the label. The group then combines
// what its members found.
//
// The second pass replaces the logits with their gradient, so the largest tensor of a step exists
// only once. It walks the row backwards, because the end of the row is most likely still in cache.
//
// Squared error and binary cross-entropy also give a row to a group, but need only one pass,
// because the gradient of an output does not depend on the other outputs.

#include <cfloat>

#include "ringtrain/backends/cuda/cuda_backend.h"
#include "ringtrain/backends/cuda/groups.cuh"
#include "ringtrain/device/loss_terms.h"

namespace ringtrain::cuda {
namespace {

// exp2f takes half the instructions of expf, and the loss needs two for every logit.
__device__ float exponential(float x) { return exp2f(x * 1.44269504F); }

enum class Direction : uint8_t { forwards, backwards };

// Calls body(chunk, logits) for each of the calling thread's chunks of a row. The next chunk is
// loaded while the body works on this one.
template <Direction direction, class T, class Body>
__device__ void walk_row(const T* row, int width, Groups groups, Access access, Body body) {
  constexpr int size = chunk_size<T>;
  const int stride = groups.threads() * size;
  const int step = direction == Direction::forwards ? stride : -stride;
  int first = groups.member() * size;
  if (first >= width) return;
  if (direction == Direction::backwards) first += (width - 1 - first) / stride * stride;
  const auto inside = [&](int column) { return column >= 0 && column < width; };
  Pack<T, size> next = Chunk<size>(access, first, width).load(row);
#pragma unroll 1
  for (; inside(first); first += step) {
    const Pack<T, size> logits = next;
    if (inside(first + step)) next = Chunk<size>(access, first + step, width).load(row);
    body(Chunk<size>(access, first, width), logits);
  }
}

// What the first pass finds in a row, or in one thread's part of it.
struct RowSums {
  float own;  ///< The label's logit
  // These two start finite, because a masked class has a logit of minus infinity.
  float largest = fmaxf(own, -FLT_MAX);
  float origin = own > -FLT_MAX ? own : 0;
  float exponentials = 0;  ///< The sum of exp(logit - largest)
  float above_origin = 0;  ///< The sum of logit - origin
  int rank = 0;

  template <class T, int size>
  __device__ void add(const Chunk<size>& chunk, const Pack<T, size>& logits, int label) {
    const float before = largest;
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if (chunk.has(i)) largest = fmaxf(largest, logits[i]);
    }
    exponentials *= exponential(before - largest);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if (!chunk.has(i)) continue;
      exponentials += exponential(logits[i] - largest);
      above_origin += logits[i] - origin;
      if (logits[i] > own || (logits[i] == own && chunk.column(i) < label)) ++rank;
    }
  }

  __device__ void combine(Groups groups) {
    const float before = largest;
    largest = groups.reduce(largest, Largest{});
    exponentials = groups.reduce(exponentials * exponential(before - largest), Sum{});
    above_origin = groups.reduce(above_origin, Sum{});
    rank = groups.reduce(rank, Sum{});
  }

  __device__ RowScore score(int classes, float smoothing) const {
    const float cross_entropy = logf(exponentials) - (own - largest);
    const float against_uniform =
        logf(exponentials) - (origin - largest) - above_origin / static_cast<float>(classes);
    return {(1 - smoothing) * cross_entropy + smoothing * against_uniform, cross_entropy,
            static_cast<float>(rank)};
  }
};

template <class T>
RINGTRAIN_KERNEL score_rows(T* logits, const int32_t* labels, int64_t rows, int columns,
                            int classes, float smoothing, float gradient_scale, RowScore* scores,
                            Groups groups, Access access) {
  constexpr int size = chunk_size<T>;
  const int64_t row = groups.index();
  // A group without a row, or with a padding row, still takes part in the reductions.
  const int32_t label = row < rows ? labels[row] : -1;
  if (row < rows) logits += row * columns;

  // The label's logit is read before the reductions, after which another thread overwrites it.
  RowSums sums{.own = label < 0 ? 0 : widen(logits[label])};
  walk_row<Direction::forwards>(
      logits, label < 0 ? 0 : classes, groups, access,
      [&](const Chunk<size>& chunk, const Pack<T, size>& given) { sums.add(chunk, given, label); });
  sums.combine(groups);
  if (row >= rows) return;
  if (groups.member() == 0) scores[row] = label < 0 ? RowScore{} : sums.score(classes, smoothing);
  if (gradient_scale == 0) return;

  if (label < 0) {
    groups.for_each_chunk<size>(
        access, columns, [&](const Chunk<size>& chunk) { chunk.store(logits, Pack<T, size>{}); });
    return;
  }
  const float inverse_total = 1 / sums.exponentials;
  const float spread = smoothing / static_cast<float>(classes);
  const auto replace = [&](const Chunk<size>& chunk, const Pack<T, size>& given) {
    float gradients[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      const float probability = exponential(given[i] - sums.largest) * inverse_total;
      const float target = chunk.column(i) == label ? 1 - smoothing + spread : spread;
      gradients[i] = chunk.column(i) < classes ? (probability - target) * gradient_scale : 0;
    }
    chunk.store(logits, gradients);
  };
  walk_row<Direction::backwards>(logits, columns, groups, access, replace);
}

__device__ void add_from_block(double& total, double part) {
  part = across_block(part, Sum{});
  if (thread_in_block() == 0) total += part;
}

// One block: a batch has too few rows to be worth a second step.
RINGTRAIN_KERNEL tally_rows(const RowScore* scores, const int32_t* labels, int64_t rows,
                            const int32_t* offsets, int64_t sequences, Totals* totals) {
  Totals part;
  for (int64_t row = thread_in_block(); row < rows; row += block_threads) {
    if (labels[row] < 0) continue;
    const RowScore score = scores[row];
    part.count += 1;
    part.objective += score.objective;
    part.cross_entropy += score.cross_entropy;
    if (score.rank == 0) part.correct += 1;
    if (score.rank < 5) part.correct_top5 += 1;
  }
  for (int64_t sequence = thread_in_block(); sequence < sequences; sequence += block_threads) {
    bool correct = true;
    for (int64_t row = offsets[sequence]; correct && row < offsets[sequence + 1]; ++row) {
      correct = labels[row] < 0 || scores[row].rank == 0;
    }
    part.sequences += 1;
    if (correct) part.correct_sequences += 1;
  }
  add_from_block(totals->count, part.count);
  add_from_block(totals->objective, part.objective);
  add_from_block(totals->cross_entropy, part.cross_entropy);
  add_from_block(totals->correct, part.correct);
  add_from_block(totals->correct_top5, part.correct_top5);
  add_from_block(totals->sequences, part.sequences);
  add_from_block(totals->correct_sequences, part.correct_sequences);
}

template <class T>
RINGTRAIN_LARGE_KERNEL score_targets(ElementwiseLoss::Kind kind, const T* input,
                                     const float* targets, int64_t rows, int outputs,
                                     float smoothing, float gradient_factor, T* gradient,
                                     float* values, TargetScore* scores, Groups groups,
                                     Access access) {
  constexpr int size = chunk_size<T>;
  const int64_t row = groups.index();
  const int64_t offset = row * outputs;
  TargetScore sums;
  // A group without a row still takes part in the reductions.
  groups.for_each_chunk<size>(access, row < rows ? outputs : 0, [&](const Chunk<size>& chunk) {
    const Pack<T, size> given = chunk.load(input + offset);
    const Pack<float, size> wanted = chunk.load(targets + offset);
    float slopes[size];
    float predicted[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      const LossTerm term = loss_term(kind, given[i], wanted[i], smoothing);
      if (chunk.has(i)) add_term(sums, term, wanted[i]);
      slopes[i] = gradient_factor * term.slope;
      predicted[i] = term.value;
    }
    if (gradient != nullptr) chunk.store(gradient + offset, slopes);
    if (values != nullptr) chunk.store(values + offset, predicted);
  });
  const auto total = [&](float part) { return groups.reduce(part, Sum{}); };
  const TargetScore score{total(sums.objective) / static_cast<float>(outputs),
                          total(sums.squared_error),
                          total(sums.absolute_error),
                          total(sums.true_positives),
                          total(sums.false_positives),
                          total(sums.false_negatives)};
  if (row < rows && groups.member() == 0) scores[row] = score;
}

// One block, as in tally_rows.
RINGTRAIN_KERNEL tally_target_rows(const TargetScore* scores, int64_t rows, int64_t outputs,
                                   Totals* totals) {
  Totals part;
  for (int64_t row = thread_in_block(); row < rows; row += block_threads) {
    add_row(part, scores[row], outputs);
  }
  add_from_block(totals->count, part.count);
  add_from_block(totals->objective, part.objective);
  add_from_block(totals->correct, part.correct);
  add_from_block(totals->targets, part.targets);
  add_from_block(totals->squared_error, part.squared_error);
  add_from_block(totals->absolute_error, part.absolute_error);
  add_from_block(totals->true_positives, part.true_positives);
  add_from_block(totals->false_positives, part.false_positives);
  add_from_block(totals->false_negatives, part.false_negatives);
}

RowScore* scores_in(const Tensor& scores) {
  return reinterpret_cast<RowScore*>(scores.data<float>());
}

void softmax_cross_entropy(CudaBackend& gpu, const SoftmaxCrossEntropy& op) {
  constexpr int thread_chunks = 4;
  const int64_t rows = op.logits.rows();
  const int columns = as_int(op.logits.columns());
  with_compute_type(op.logits, [&]<class T>(T) {
    const Groups groups(divide_up(columns, thread_chunks * chunk_size<T>));
    run(score_rows<T>, groups.one_per(rows), gpu.compute_stream(), elements_of<T>(op.logits),
        op.labels.data<int32_t>(), rows, columns, as_int(op.classes), op.smoothing,
        op.gradient_scale, scores_in(op.scores), groups, access_of(gpu));
  });
}

void tally(CudaBackend& gpu, const Tally& op) {
  const Sequences& sequences = op.sequences;
  run(tally_rows, block_per(1), gpu.compute_stream(), scores_in(op.scores),
      op.labels.data<int32_t>(), op.labels.elements(), sequences.offsets.data<int32_t>(),
      sequences.offsets ? sequences.count() : 0,
      reinterpret_cast<Totals*>(op.totals.data<double>()));
}

void elementwise_loss(CudaBackend& gpu, const ElementwiseLoss& op) {
  const int64_t rows = op.input.rows();
  const int outputs = as_int(op.input.columns());
  with_compute_type(op.input, [&]<class T>(T) {
    const Groups groups(divide_up(outputs, chunk_size<T>));
    run(score_targets<T>, groups.one_per(rows), gpu.compute_stream(), op.kind,
        elements_of<T>(op.input), op.targets.data<float>(), rows, outputs, op.smoothing,
        op.gradient_scale / static_cast<float>(outputs), elements_of<T>(op.gradient),
        op.values.data<float>(), reinterpret_cast<TargetScore*>(op.scores.data<float>()), groups,
        access_of(gpu));
  });
}

void tally_targets(CudaBackend& gpu, const TallyTargets& op) {
  run(tally_target_rows, block_per(1), gpu.compute_stream(),
      reinterpret_cast<const TargetScore*>(op.scores.data<float>()), op.scores.rows(), op.outputs,
      reinterpret_cast<Totals*>(op.totals.data<double>()));
}

}  // namespace

void add_loss_kernels(Kernels& kernels) {
  kernels.add(softmax_cross_entropy, tally, elementwise_loss, tally_targets);
}

}  // namespace ringtrain::cuda
