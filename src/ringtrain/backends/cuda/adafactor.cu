// Adafactor's update of one matrix, in five launches. Three of them read the matrix, because each
// needs sums over all of it that the one before has found.
//
// 1. square_slabs sums the squared gradient over each slab's columns (see column_sums.cuh).
// 2. blend_columns finishes those sums, and updates the columns' running means.
// 3. blend_rows gives a group of threads to each row. It updates the row's running mean, and sums
//    the squares of the row's weights and of its update.
// 4. find_step, in one block, turns those sums into the step size.
// 5. take_step gives a group to each row again, and moves the weights.
//
// As in optimizer.cu, every multiply-add is written as fmaf(), so that all GPUs round alike.

#include "ringtrain/backends/cuda/column_sums.cuh"
#include "ringtrain/backends/cuda/cuda_backend.h"

namespace ringtrain::cuda {
namespace {

constexpr int size = chunk_size<float>;

// What every kernel here works on. Each does nothing in a step that is skipped.
struct Factored {
  float* weights;
  const float* gradients;
  const UpdateGuard* guard;
  float* of_rows;
  float* of_columns;
  int64_t rows;
  int columns;
  float l2;
  float decay;
  Groups row_groups;
  Access access;

  __device__ bool skips() const { return guard->skipped_in_a_row != 0; }
  __device__ float gradient_factor() const { return static_cast<float>(guard->gradient_factor); }

  // Calls body(chunk) for each chunk that the calling thread takes of its group's row.
  template <class Body>
  __device__ void for_each_chunk(Body body) const {
    if (row_groups.index() < rows) row_groups.for_each_chunk<size>(access, columns, body);
  }

  __device__ float blend(float mean, float square) const {
    return fmaf(decay, mean, (1 - decay) * (square + Adafactor::min_square));
  }
};

RINGTRAIN_KERNEL square_slabs(Factored matrix, Slabs slabs, float* partial_sums) {
  if (matrix.skips()) return;
  const float factor = matrix.gradient_factor();
  const Chunk<size> chunk = slabs.chunk<size>(matrix.access);
  float sums[size] = {};
  slabs.for_each_row([&](int64_t row) {
    const auto gradients = chunk.load(matrix.gradients + row * matrix.columns);
    const auto weights = chunk.load_if(matrix.l2 != 0, matrix.weights + row * matrix.columns);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      const float gradient = fmaf(gradients[i], factor, matrix.l2 * weights[i]);
      sums[i] = fmaf(gradient, gradient, sums[i]);
    }
  });
  slabs.store_sums<size>(sums, partial_sums);
}

RINGTRAIN_KERNEL blend_columns(Factored matrix, PartialSums partial_sums) {
  if (matrix.skips()) return;
  partial_sums.add_up([&](int /*kind*/, int column, float total) {
    float& mean = matrix.of_columns[column];
    mean = matrix.blend(mean, total / static_cast<float>(matrix.rows));
  });
}

// Leaves two sums for each row: of the weights' squares, and of the direction's but for a factor.
RINGTRAIN_KERNEL blend_rows(Factored matrix, double* row_sums) {
  if (matrix.skips()) return;
  const Groups groups = matrix.row_groups;
  const int64_t row = groups.index();
  const float factor = matrix.gradient_factor();
  float squares = 0;
  float weight_squares = 0;
  float directions = 0;
  matrix.for_each_chunk([&](const Chunk<size>& chunk) {
    const auto gradients = chunk.load(matrix.gradients + row * matrix.columns);
    const auto weights = chunk.load(matrix.weights + row * matrix.columns);
    const auto of_columns = chunk.load(matrix.of_columns);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if (!chunk.has(i)) continue;
      const float gradient = fmaf(gradients[i], factor, matrix.l2 * weights[i]);
      squares = fmaf(gradient, gradient, squares);
      weight_squares = fmaf(weights[i], weights[i], weight_squares);
      directions += gradient * gradient / of_columns[i];
    }
  });
  squares = groups.reduce(squares, Sum{});
  weight_squares = groups.reduce(weight_squares, Sum{});
  directions = groups.reduce(directions, Sum{});
  if (row >= matrix.rows || groups.member() != 0) return;
  const float mean =
      matrix.blend(matrix.of_rows[row], squares / static_cast<float>(matrix.columns));
  matrix.of_rows[row] = mean;
  row_sums[2 * row] = weight_squares;
  row_sums[2 * row + 1] = static_cast<double>(directions) / mean;
}

RINGTRAIN_KERNEL find_step(Factored matrix, const double* row_sums, float rate, bool scale_by_size,
                           float threshold, float* step) {
  if (matrix.skips()) return;
  double of_rows = 0;
  double weights = 0;
  double directions = 0;
  for (int64_t row = thread_in_block(); row < matrix.rows; row += block_threads) {
    of_rows += matrix.of_rows[row];
    weights += row_sums[2 * row];
    directions += row_sums[2 * row + 1];
  }
  const auto count = static_cast<double>(matrix.rows * matrix.columns);
  const double mean = across_block(of_rows, Sum{}) / static_cast<double>(matrix.rows);
  const double weight_size =
      fmax(sqrt(across_block(weights, Sum{}) / count), double{Adafactor::min_size});
  const double length = sqrt(across_block(directions, Sum{}) * mean / count);
  const double excess = threshold > 0 ? fmax(length / threshold, 1.0) : 1;
  if (thread_in_block() == 0)
    *step = static_cast<float>(rate * (scale_by_size ? weight_size : 1) / excess * sqrt(mean));
}

RINGTRAIN_KERNEL take_step(Factored matrix, const float* step, __nv_bfloat16* bf16_weights) {
  const int64_t row = matrix.row_groups.index();
  if (row >= matrix.rows || matrix.skips()) return;
  const int64_t start = row * matrix.columns;
  const float factor = matrix.gradient_factor();
  const float step_size = *step;
  const float row_root = sqrtf(matrix.of_rows[row]);
  matrix.for_each_chunk([&](const Chunk<size>& chunk) {
    const auto gradients = chunk.load(matrix.gradients + start);
    const auto weights = chunk.load(matrix.weights + start);
    const auto of_columns = chunk.load(matrix.of_columns);
    float moved[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      const float gradient = fmaf(gradients[i], factor, matrix.l2 * weights[i]);
      moved[i] = fmaf(-gradient / row_root, step_size / sqrtf(of_columns[i]), weights[i]);
    }
    chunk.store(matrix.weights + start, moved);
    if (bf16_weights != nullptr) chunk.store(bf16_weights + start, moved);
  });
}

void adafactor(CudaBackend& gpu, const Adafactor& rule) {
  const Update& update = rule.update;
  const int64_t rows = update.weight.rows();
  const int columns = as_int(update.weight.columns());
  const Factored matrix{.weights = update.weight.data<float>(),
                        .gradients = update.gradient.data<float>(),
                        .guard = reinterpret_cast<const UpdateGuard*>(update.guard.data<double>()),
                        .of_rows = rule.rows.data<float>(),
                        .of_columns = rule.columns.data<float>(),
                        .rows = rows,
                        .columns = columns,
                        .l2 = update.l2,
                        .decay = rule.decay,
                        .row_groups = Groups(divide_up(columns, 2 * size)),
                        .access = access_of(gpu)};
  const Slabs slabs(rows, columns, size);
  const Tensor slab_sums = gpu.allocate(DType::fp32, slabs.sums_shape());
  const Tensor row_sums = gpu.allocate(DType::fp64, {rows, 2});
  const Tensor step = gpu.allocate(DType::fp32, {1});
  const PartialSums partial_sums(gpu, slab_sums);
  const Threads group_per_row = matrix.row_groups.one_per(rows);
  cudaStream_t stream = gpu.compute_stream();
  run(square_slabs, slabs.threads(), stream, matrix, slabs, slab_sums.data<float>());
  run(blend_columns, partial_sums.threads(), stream, matrix, partial_sums);
  run(blend_rows, group_per_row, stream, matrix, row_sums.data<double>());
  run(find_step, block_per(1), stream, matrix, row_sums.data<double>(), update.learning_rate,
      rule.scale_by_size, rule.clipping_threshold, step.data<float>());
  run(take_step, group_per_row, stream, matrix, step.data<float>(),
      elements_of<__nv_bfloat16>(update.bf16_weight));
}

}  // namespace

void add_adafactor_kernels(Kernels& kernels) { kernels.add(adafactor); }

}  // namespace ringtrain::cuda
