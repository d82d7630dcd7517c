// The residual connection and its layer norm or RMS norm, forward and backward.
//
// A group of threads takes a row, and each thread keeps 16 of its columns in registers. So a warp
// takes a row of 512, a whole block takes a row of 4,096, and each tensor is read once. A wider row
// is cut into tiles of 4,096 columns, and its tiles are read more than once.
//
// The forward kernel adds the branch, its bias and its dropout to the residual. It then finds the
// mean, and the variance around that mean, and normalizes.
//
// The backward kernel gives a slab of rows to each block (see column_sums.cuh). While a thread
// computes the gradients of its rows, it also adds up its columns' gradients for the gain, the bias
// and the branch's bias. A second launch finishes all three sums.

#include "ringtrain/backends/cuda/column_sums.cuh"
#include "ringtrain/backends/cuda/cuda_backend.h"
#include "ringtrain/backends/cuda/moments.cuh"

namespace ringtrain::cuda {
namespace {

constexpr int thread_columns = 16;

// Each thread has many loads in flight, so two blocks per SM are enough to fill a large GPU.
constexpr SlabLimits slab_limits{
    .max_group_threads = block_threads, .min_rows = 8, .max_blocks = 256};

// A thread's 16 columns of a tile. They are a few chunks that lie far apart, so that adjacent
// threads access adjacent chunks.
template <class T>
struct Strip {
  static constexpr int size = chunk_size<T>;
  static constexpr int chunks = thread_columns / size;

  template <class Element>
  struct Elements {
    Pack<Element, size> packs[chunks];

    __device__ float operator[](int i) const { return packs[i / size][i % size]; }
  };

  __device__ Strip(Access access_kind, Groups groups, int tile, int row_width)
      : access(access_kind),
        stride(groups.threads() * size),
        first(tile * chunks * stride + groups.member() * size),
        width(row_width) {}

  __device__ Chunk<size> chunk(int c) const { return {access, first + c * stride, width}; }
  __device__ int column(int i) const { return chunk(i / size).column(i % size); }
  __device__ bool has(int i) const { return chunk(i / size).has(i % size); }

  template <class Element>
  __device__ Elements<Element> load(const Element* row, bool wanted = true) const {
    Elements<Element> elements;
#pragma unroll
    for (int c = 0; c < chunks; ++c) elements.packs[c] = chunk(c).load_if(wanted, row);
    return elements;
  }

  __device__ void load_into(float* values, const float* row) const {
    const auto elements = load(row);
#pragma unroll
    for (int i = 0; i < thread_columns; ++i) values[i] = elements[i];
  }

  template <class Element>
  __device__ void store(Element* row, const float* values) const {
#pragma unroll
    for (int c = 0; c < chunks; ++c) chunk(c).store(row, values + c * size);
  }

  Access access;
  int stride;
  int first;
  int width;
};

template <class T>
struct ForwardOperands {
  const float* residual;
  const T* branch;
  const float* branch_bias;
  Masks masks;
  const float* gain;
  const float* bias;
  float epsilon;
  float* sum;
  Moments* moments;
  T* output;
  bool centered;
};

// Leaves the strip of `sum` in `values`, and also in memory if there is a branch.
template <class T>
__device__ void join(const ForwardOperands<T>& op, const Strip<T>& strip, int64_t start,
                     const RowMask& mask, float* values) {
  strip.load_into(values, op.residual + start);
  if (op.branch == nullptr) return;
  const auto branch = strip.load(op.branch + start);
  const auto bias = strip.load(op.branch_bias, op.branch_bias != nullptr);
#pragma unroll
  for (int i = 0; i < thread_columns; ++i) {
    values[i] += (branch[i] + bias[i]) * mask(strip.column(i));
  }
  strip.store(op.sum + start, values);
}

template <class T>
RINGTRAIN_LARGE_KERNEL join_and_normalize(ForwardOperands<T> op, Slabs shape, Access access) {
  const Groups groups = shape.groups;
  const int64_t row = groups.index();
  // A group without a row still takes part in the reductions.
  const bool has_row = row < shape.rows;
  const int width = has_row ? shape.columns : 0;
  const int64_t start = row * width;
  const RowMask mask = has_row && op.branch != nullptr ? op.masks.of_row(row) : RowMask();
  const auto row_mean = [&](float part) {
    return groups.reduce(part, Sum{}) / static_cast<float>(shape.columns);
  };

  float values[thread_columns] = {};
  float total = 0;
#pragma unroll 1
  for (int tile = 0; tile < shape.tiles; ++tile) {
    join(op, Strip<T>(access, groups, tile, width), start, mask, values);
#pragma unroll
    for (const float value : values) total += value;
  }
  const float mean = op.centered ? row_mean(total) : 0;

  // A second pass, because the mean of squares minus the squared mean can cancel to nothing.
  float squares = 0;
#pragma unroll 1
  for (int tile = 0; tile < shape.tiles; ++tile) {
    const Strip<T> strip(access, groups, tile, width);
    if (shape.tiles > 1) strip.load_into(values, op.sum + start);
#pragma unroll
    for (int i = 0; i < thread_columns; ++i) {
      if (strip.has(i)) squares += (values[i] - mean) * (values[i] - mean);
    }
  }
  const Moments moments{mean, 1 / sqrtf(row_mean(squares) + op.epsilon)};
  if (has_row && groups.member() == 0) op.moments[row] = moments;

#pragma unroll 1
  for (int tile = 0; tile < shape.tiles; ++tile) {
    const Strip<T> strip(access, groups, tile, width);
    if (shape.tiles > 1) strip.load_into(values, op.sum + start);
    const auto gain = strip.load(op.gain);
    const auto bias = strip.load(op.bias, op.bias != nullptr);
#pragma unroll
    for (int i = 0; i < thread_columns; ++i) {
      values[i] = moments.normalize(values[i]) * gain[i] + bias[i];
    }
    strip.store(op.output + start, values);
  }
}

template <class T>
struct BackwardOperands {
  const T* output_gradient;
  const float* sum;
  const Moments* moments;
  const float* gain;
  Masks masks;
  float* sum_gradient;
  bool add;
  T* branch_gradient;
  float* partial_sums;  ///< For the gain, the bias, and perhaps the branch's bias
  bool has_branch_bias;
  bool centered;
};

// A thread's sum for each of its columns, in shared memory that no other thread touches.
class SharedSums {
 public:
  using Memory = float[thread_columns][block_threads];

  __device__ explicit SharedSums(Memory& memory) : memory_(memory) {
#pragma unroll
    for (int i = 0; i < thread_columns; ++i) (*this)[i] = 0;
  }

  __device__ float& operator[](int i) const { return memory_[i][thread_in_block()]; }

 private:
  Memory& memory_;
};

// With all three in registers, only one block would fit on an SM.
struct ParameterSums {
  SharedSums gain;
  SharedSums bias;
  float branch_bias[thread_columns] = {};
};

// With d = output gradient * gain, and x the normalized row, the sum's gradient is
//   scale * (d - mean(d) - x * mean(d * x)), without mean(d) for an RMS norm.
// Every thread of the block must call this, even if its group's `row` is past the end.
template <class T>
__device__ void differentiate_row(const BackwardOperands<T>& op, const Slabs& slabs, Access access,
                                  int own_tile, int64_t row, ParameterSums& sums) {
  const Groups groups = slabs.groups;
  const bool has_row = row < slabs.rows;
  const int width = has_row ? slabs.columns : 0;
  const int64_t start = row * width;
  const Moments moments = has_row ? op.moments[row] : Moments{};

  // The means need every tile. The block's own tile comes last, and so it stays in registers.
  float direct[thread_columns];
  float normal[thread_columns];
  float through_mean = 0;
  float through_variance = 0;
  int tile = own_tile;
  do {
    tile = tile + 1 == slabs.tiles ? 0 : tile + 1;
    const Strip<T> strip(access, groups, tile, width);
    const auto given = strip.load(op.output_gradient + start);
    const auto sum = strip.load(op.sum + start);
    const auto gain = strip.load(op.gain);
#pragma unroll
    for (int i = 0; i < thread_columns; ++i) {
      direct[i] = given[i] * gain[i];
      normal[i] = moments.normalize(sum[i]);
      through_mean += direct[i];
      through_variance += direct[i] * normal[i];
      if (tile != own_tile) continue;
      sums.gain[i] += given[i] * normal[i];
      sums.bias[i] += given[i];
    }
  } while (tile != own_tile);

  const Strip<T> strip(access, groups, own_tile, width);
  const auto earlier = strip.load(op.sum_gradient + start, op.add);
  through_mean =
      op.centered ? groups.reduce(through_mean, Sum{}) / static_cast<float>(slabs.columns) : 0;
  through_variance = groups.reduce(through_variance, Sum{}) / static_cast<float>(slabs.columns);

  float gradient[thread_columns];
#pragma unroll
  for (int i = 0; i < thread_columns; ++i) {
    gradient[i] =
        moments.scale * (direct[i] - through_mean - normal[i] * through_variance) + earlier[i];
  }
  strip.store(op.sum_gradient + start, gradient);

  if (!has_row || op.branch_gradient == nullptr) return;
  const RowMask mask = op.masks.of_row(row);
#pragma unroll
  for (int i = 0; i < thread_columns; ++i) {
    gradient[i] *= mask(strip.column(i));
    sums.branch_bias[i] += gradient[i];
  }
  strip.store(op.branch_gradient + start, gradient);
}

template <class T, class Sums>
__device__ void store_sums(const Slabs& slabs, const Sums& sums, float* partial_sums, int kind) {
  constexpr int size = chunk_size<T>;
#pragma unroll
  for (int first = 0; first < thread_columns; first += size) {
    float of_chunk[size];
#pragma unroll
    for (int i = 0; i < size; ++i) of_chunk[i] = sums[first + i];
    slabs.store_sums<size>(of_chunk, partial_sums, kind, first * slabs.groups.threads());
  }
}

template <class T>
RINGTRAIN_LARGE_KERNEL differentiate_norm(BackwardOperands<T> op, Slabs slabs, Access access) {
  const int tile = slabs.tile();
  const int64_t end = slabs.end_row();
  __shared__ SharedSums::Memory for_gain;
  __shared__ SharedSums::Memory for_bias;
  ParameterSums sums{SharedSums(for_gain), SharedSums(for_bias)};
#pragma unroll 1
  for (int64_t first = slabs.first_row(); first < end; first += slabs.groups.per_block()) {
    differentiate_row(op, slabs, access, tile, first + slabs.groups.index_in_block(), sums);
  }

  store_sums<T>(slabs, sums.gain, op.partial_sums, 0);
  store_sums<T>(slabs, sums.bias, op.partial_sums, 1);
  if (op.has_branch_bias) store_sums<T>(slabs, sums.branch_bias, op.partial_sums, 2);
}

Slabs slabs_of(const ResidualNorm& op) {
  return {op.sum.rows(), op.sum.columns(), thread_columns, slab_limits};
}

void residual_norm(CudaBackend& gpu, const ResidualNorm& op) {
  const Slabs shape = slabs_of(op);
  with_compute_type(op.output, [&]<class T>(T) {
    const ForwardOperands<T> operands{.residual = op.residual.data<float>(),
                                      .branch = elements_of<T>(op.branch),
                                      .branch_bias = op.branch_bias.data<float>(),
                                      .masks = masks_of(op.dropout),
                                      .gain = op.gain.data<float>(),
                                      .bias = op.bias.data<float>(),
                                      .epsilon = op.epsilon,
                                      .sum = op.sum.data<float>(),
                                      .moments = moments_in(op.moments),
                                      .output = elements_of<T>(op.output),
                                      .centered = op.centered};
    run(join_and_normalize<T>, shape.groups.one_per(shape.rows), gpu.compute_stream(), operands,
        shape, access_of(gpu));
  });
}

void residual_norm_backward(CudaBackend& gpu, const ResidualNormBackward& backward) {
  const ResidualNorm& op = backward.forward;
  const ResidualNormGradients& gradients = backward.gradients;
  const Slabs slabs = slabs_of(op);
  const bool has_branch_bias = static_cast<bool>(gradients.branch_bias.tensor);
  const Tensor partial_sums = gpu.allocate(DType::fp32, slabs.sums_shape(has_branch_bias ? 3 : 2));
  with_compute_type(gradients.output, [&]<class T>(T) {
    const BackwardOperands<T> operands{.output_gradient = elements_of<T>(gradients.output),
                                       .sum = op.sum.data<float>(),
                                       .moments = moments_in(op.moments),
                                       .gain = op.gain.data<float>(),
                                       .masks = masks_of(op.dropout),
                                       .sum_gradient = gradients.sum.tensor.data<float>(),
                                       .add = gradients.sum.add,
                                       .branch_gradient = elements_of<T>(gradients.branch),
                                       .partial_sums = partial_sums.data<float>(),
                                       .has_branch_bias = has_branch_bias,
                                       .centered = op.centered};
    run(differentiate_norm<T>, slabs.threads(), gpu.compute_stream(), operands, slabs,
        access_of(gpu));
  });
  finish_column_sums(gpu, partial_sums, gradients.gain, gradients.bias, gradients.branch_bias);
}

}  // namespace

void add_residual_norm_kernels(Kernels& kernels) {
  kernels.add(residual_norm, residual_norm_backward);
}

}  // namespace ringtrain::cuda
