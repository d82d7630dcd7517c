#pragma once

#include "ringtrain/backends/cuda/chunks.cuh"
#include "ringtrain/backends/cuda/groups.cuh"

/// Column sums of a matrix, in a fixed order and without atomics.
///
/// The matrix is cut into slabs of rows and tiles of columns. In the op's own kernel, a block takes
/// one tile of one slab. Its groups take the slab's rows in turn, and each thread adds up its own
/// columns. The block then adds its groups' sums in shared memory and writes one row
/// of partial sums. A second kernel adds the partial sums of all slabs.
namespace ringtrain::cuda {

/// The slabs grow with the matrix, so that their partial sums stay a small part of the traffic.
struct SlabLimits {
  int max_group_threads = warp_threads;
  int min_rows = 32;      ///< Of one slab
  int max_blocks = 2048;  ///< Unless one slab alone has more tiles
};

/// How a matrix is cut, if each thread takes `thread_columns` of its columns.
struct Slabs {
  Slabs(int64_t matrix_rows, int64_t matrix_columns, int thread_columns, SlabLimits limits = {});

  Threads threads() const { return block_per(int64_t{count} * tiles); }
  /// The shape of the partial sums, for that many different sums of each column.
  Shape sums_shape(int64_t kinds = 1) const { return {kinds, count, columns}; }

  /// The calling block's slab and tile.
  __device__ int slab() const { return static_cast<int>(blockIdx.x) / tiles; }
  __device__ int tile() const { return static_cast<int>(blockIdx.x) % tiles; }
  __device__ int64_t first_row() const { return slab() * slab_rows; }
  __device__ int64_t end_row() const { return smaller(first_row() + slab_rows, rows); }

  /// The calling thread's columns, where it takes one chunk.
  template <int size>
  __device__ Chunk<size> chunk(Access access) const {
    return {access, tile() * tile_columns + groups.member() * size, columns};
  }

  /// Calls body(row) for each of the calling group's rows.
  template <class Body>
  __device__ void for_each_row(Body body) const {
    const int64_t end = end_row();
#pragma unroll 1
    for (int64_t row = first_row() + groups.index_in_block(); row < end;
         row += groups.per_block()) {
      body(row);
    }
  }

  /// Adds one chunk of `sums` over the block's groups, and stores the result among the partial
  /// sums. The group's chunks start `offset` columns into the tile. Every thread must call it.
  template <int size>
  __device__ void store_sums(const float* sums, float* partial_sums, int kind = 0,
                             int offset = 0) const;

  int64_t rows;
  int columns;
  Groups groups;
  int tile_columns;
  int tiles;
  int64_t slab_rows;
  int count;
};

/// Each thread gives one chunk of `sums`, and so each group gives one row. This adds those rows,
/// and calls finish(column, total) in one thread for each column. Every thread must call it.
template <int size, class Finish>
__device__ void add_rows_of_groups(Groups groups, const float* sums, Finish finish) {
  __shared__ float of_thread[block_threads * size] __attribute__((aligned(16)));
#pragma unroll
  for (int i = 0; i < size; ++i) of_thread[thread_in_block() * size + i] = sums[i];
  __syncthreads();
  const int width = groups.threads() * size;
#pragma unroll 1
  for (int column = thread_in_block(); column < width; column += block_threads) {
    float total = 0;
    for (int at = column; at < block_threads * size; at += width) total += of_thread[at];
    finish(column, total);
  }
  __syncthreads();  // The next call writes the same array.
}

template <int size>
__device__ void Slabs::store_sums(const float* sums, float* partial_sums, int kind,
                                  int offset) const {
  const int first = tile() * tile_columns + offset;
  float* row = partial_sums + (int64_t{kind} * count + slab()) * columns;
  add_rows_of_groups<size>(groups, sums, [&](int column, float total) {
    if (first + column < columns) row[first + column] = total;
  });
}

/// The second step. A block takes 32 columns of one kind of sum, and its groups share the slabs.
class PartialSums {
 public:
  /// `sums` has the shape that Slabs::sums_shape() gives.
  PartialSums(const Backend& backend, const Tensor& sums);

  Threads threads() const { return block_per(int64_t{kinds_} * tiles_); }

  /// Calls finish(kind, column, total) in one thread for each of the block's columns.
  template <class Finish>
  __device__ void add_up(Finish finish) const {
    const int kind = static_cast<int>(blockIdx.x) / tiles_;
    const int first = static_cast<int>(blockIdx.x) % tiles_ * tile_columns;
    const Chunk<size> chunk(access_, first + groups_.member() * size, columns_);
    const float* of_kind = sums_ + int64_t{kind} * slabs_ * columns_;
    float totals[size] = {};
#pragma unroll 1
    for (int slab = groups_.index_in_block(); slab < slabs_; slab += batch * block_groups) {
      Pack<float, size> parts[batch];
#pragma unroll
      for (int turn = 0; turn < batch; ++turn) {
        const int64_t row = slab + turn * block_groups;
        parts[turn] = chunk.load_if(row < slabs_, of_kind + row * columns_);
      }
#pragma unroll
      for (int i = 0; i < batch * size; ++i) totals[i % size] += parts[i / size][i % size];
    }
    add_rows_of_groups<size>(groups_, totals, [&](int column, float total) {
      if (first + column < columns_) finish(kind, first + column, total);
    });
  }

 private:
  static constexpr int size = chunk_size<float>;
  static constexpr int tile_columns = 32;
  static constexpr int block_groups = block_threads * size / tile_columns;
  static constexpr int batch = 4;  ///< Loads that a thread has in flight

  const float* sums_;
  int kinds_;
  int slabs_;
  int columns_;
  int tiles_;
  Groups groups_{tile_columns / size};
  Access access_;
};

class CudaBackend;

/// Delivers each kind of sum, of which there are at most three, to its destination, in one launch.
/// The second sum is dropped if its destination is absent.
void finish_column_sums(CudaBackend& backend, const Tensor& partial_sums, const Destination& first,
                        const Destination& second = {}, const Destination& third = {});

}  // namespace ringtrain::cuda
