// Rotary position embedding, in place.
//
// A thread takes one chunk from the first half of a head, and the same chunk from its second half.
// So it holds both features of its pairs, and no other thread touches them. The cosines and sines
// come from a table, which all heads of a row share in the cache.

#include "ringtrain/backends/cuda/chunks.cuh"
#include "ringtrain/backends/cuda/cuda_backend.h"

namespace ringtrain::cuda {
namespace {

struct Heads {
  int keys;     ///< As many value heads follow them, which are not rotated
  int rotated;  ///< The key heads and the query heads
};

// A row of the grid is the first half of one rotated head.
template <class T>
RINGTRAIN_KERNEL rotate_heads(T* values, const int32_t* positions, const float* table, Heads heads,
                              float direction, ChunkGrid grid, Access access) {
  constexpr int size = chunk_size<T>;
  const int64_t item = grid.row();
  if (item >= grid.rows) return;
  const Chunk<size> chunk = grid.chunk<size>(access);
  const int64_t half = grid.columns;
  const int64_t row = item / heads.rotated;
  const int64_t head = item - row * heads.rotated;
  T* features = values + (item + (row + (head < heads.keys ? 0 : 1)) * heads.keys) * 2 * half;
  const float* angles = table + 2 * half * positions[row];
  const auto x = chunk.load(features);
  const auto y = chunk.load(features + half);
  const auto cosines = chunk.load(angles);
  const auto sines = chunk.load(angles + half);
  float first[size];
  float second[size];
#pragma unroll
  for (int i = 0; i < size; ++i) {
    const float sine = sines[i] * direction;
    first[i] = x[i] * cosines[i] - y[i] * sine;
    second[i] = y[i] * cosines[i] + x[i] * sine;
  }
  chunk.store(features, first);
  chunk.store(features + half, second);
}

void rope(CudaBackend& gpu, const Rope& op) {
  const Heads heads{as_int(op.key_value_heads), as_int(op.rotated_heads())};
  with_compute_type(op.values, [&]<class T>(T) {
    const ChunkGrid grid(op.values.rows() * heads.rotated, op.head_size() / 2, chunk_size<T>);
    run(rotate_heads<T>, grid.threads(), gpu.compute_stream(), elements_of<T>(op.values),
        op.positions.data<int32_t>(), op.table.data<float>(), heads, op.inverse ? -1.0F : 1.0F,
        grid, access_of(gpu));
  });
}

}  // namespace

void add_rope_kernels(Kernels& kernels) { kernels.add(rope); }

}  // namespace ringtrain::cuda
