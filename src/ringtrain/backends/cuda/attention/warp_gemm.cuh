#pragma once

#include "ringtrain/backends/cuda/attention/tiling.cuh"
#include "ringtrain/backends/cuda/chunks.cuh"
#include "ringtrain/backends/cuda/ptx.cuh"

/// The two GEMMs that the fused kernels are made of, each for one warp. Both exist for tensor cores
/// and for FMAs, with the same layout of results, so the kernels need not know which one runs.
namespace ringtrain::cuda::attention {

inline constexpr unsigned all_lanes = 0xFFFFFFFF;

/// Calls body(0) to body(count - 1) in straight code, so that arrays can stay in registers.
template <int count, class Body>
__device__ __forceinline__ void unrolled(Body body) {
#pragma unroll
  for (int index = 0; index < count; ++index) body(index);
}

// These two move adjacent elements of shared memory, where all is aligned, in one instruction.

template <int size, class T>
__device__ Pack<T, size> load_shared(const T* from) {
  Pack<T, size> pack;
  const auto vector = *reinterpret_cast<const Vector<Pack<T, size>::word_count>*>(from);
  unrolled<Pack<T, size>::word_count>([&](int word) { pack.words[word] = vector.words[word]; });
  return pack;
}

template <class T, int size>
__device__ void store_shared(T* to, const Pack<T, size>& pack) {
  Vector<Pack<T, size>::word_count> vector;
  unrolled<Pack<T, size>::word_count>([&](int word) { vector.words[word] = pack.words[word]; });
  *reinterpret_cast<decltype(vector)*>(to) = vector;
}

/// An fp32 matrix in a warp's registers, laid out as mma leaves it. Four adjacent lanes, a quad,
/// share every eighth row, and each of them holds two adjacent columns out of every eight. A lane
/// numbers its own rows and columns from zero.
template <int rows, int columns>
struct Fragment {
  static constexpr int own_rows = rows / 8;
  static constexpr int own_columns = columns / 4;

  __device__ static int row_of(int own_row) { return 8 * own_row + lane() / 4; }
  __device__ static int column_of(int own_column, int lane_in_quad = lane() % 4) {
    return own_column / 2 * 8 + 2 * lane_in_quad + own_column % 2;
  }
  /// Calls body(own row, own column).
  template <class Body>
  __device__ __forceinline__ static void for_each(Body body) {
    unrolled<own_columns>(
        [&](int column) { unrolled<own_rows>([&](int row) { body(row, column); }); });
  }

  __device__ float& operator()(int row, int column) {
    return blocks[row / 2][column / 2][row % 2 * 2 + column % 2];
  }
  __device__ float operator()(int row, int column) const {
    return blocks[row / 2][column / 2][row % 2 * 2 + column % 2];
  }
  __device__ __forceinline__ void operator*=(float factor) {
    for_each([&](int row, int column) { (*this)(row, column) *= factor; });
  }

  float blocks[rows / 16][columns / 8][4] = {};
};

/// The warp's rows against one step's rows.
template <class Tiling>
using Scores = Fragment<Tiling::warp_rows, Tiling::step_rows>;
/// The warp's rows of a result.
template <class Tiling>
using Accumulator = Fragment<Tiling::warp_rows, Tiling::head_size>;

template <class Combine>
__device__ float across_quad(float value, Combine combine) {
  value = combine(value, __shfl_xor_sync(all_lanes, value, 1));
  return combine(value, __shfl_xor_sync(all_lanes, value, 2));
}

__device__ inline uint32_t as_bf16_pair(float low, float high) {
  const float pair[] = {low, high};
  return Pack<__nv_bfloat16, 2>::of(pair).words[0];
}

template <class Tiling>
struct TensorCores {
  using T = typename Tiling::Element;
  static constexpr int pitch = Tiling::pitch;
  static constexpr int row_blocks = Tiling::warp_rows / 16;

  /// The row that this lane names to load a 16 x 16 block as its quarters, going down first.
  __device__ static int down_first() { return lane() % 16 * pitch + lane() / 16 * 8; }
  /// The same, going across first.
  __device__ static int across_first() {
    return (lane() % 8 + lane() / 16 * 8) * pitch + lane() / 8 % 2 * 8;
  }

  __device__ __forceinline__ static void dot_rows(const T* own, const T* streamed,
                                                  Scores<Tiling>& to) {
    unrolled<Tiling::head_size / 16>([&](int k) {
      uint32_t a[row_blocks][4];
      unrolled<row_blocks>(
          [&](int m) { ptx::load_matrices(a[m], own + 16 * (m * pitch + k) + down_first()); });
      unrolled<Tiling::step_rows / 16>([&](int n) {
        uint32_t b[4];
        ptx::load_matrices(b, streamed + 16 * (n * pitch + k) + across_first());
        unrolled<row_blocks>([&](int m) {
          ptx::mma(to.blocks[m][2 * n], a[m], b[0], b[1]);
          ptx::mma(to.blocks[m][2 * n + 1], a[m], b[2], b[3]);
        });
      });
    });
  }

  __device__ __forceinline__ static void add_weighted_rows(const Scores<Tiling>& weights,
                                                           const T* streamed,
                                                           Accumulator<Tiling>& to) {
    unrolled<Tiling::step_rows / 16>([&](int k) {
      // Two adjacent blocks of results are laid out as one left operand is, so no lane swaps data.
      uint32_t a[row_blocks][4];
      unrolled<row_blocks>([&](int m) {
        const auto& left = weights.blocks[m][2 * k];
        const auto& right = weights.blocks[m][2 * k + 1];
        a[m][0] = as_bf16_pair(left[0], left[1]);
        a[m][1] = as_bf16_pair(left[2], left[3]);
        a[m][2] = as_bf16_pair(right[0], right[1]);
        a[m][3] = as_bf16_pair(right[2], right[3]);
      });
      unrolled<Tiling::head_size / 16>([&](int n) {
        uint32_t b[4];
        ptx::load_matrices_transposed(b, streamed + 16 * (k * pitch + n) + down_first());
        unrolled<row_blocks>([&](int m) {
          ptx::mma(to.blocks[m][2 * n], a[m], b[0], b[1]);
          ptx::mma(to.blocks[m][2 * n + 1], a[m], b[2], b[3]);
        });
      });
    });
  }
};

template <class Tiling>
struct Fma {
  using T = typename Tiling::Element;
  using S = Scores<Tiling>;
  static constexpr int pitch = Tiling::pitch;
  /// Elements per load. The large tiles of bf16 leave registers for only a pair.
  static constexpr int run = std::is_same_v<T, float> ? 4 : 2;

  __device__ __forceinline__ static void dot_rows(const T* own, const T* streamed, S& to) {
#pragma unroll 1
    for (int k = 0; k < Tiling::head_size; k += run) {
      Pack<T, run> a[S::own_rows];
      unrolled<S::own_rows>(
          [&](int row) { a[row] = load_shared<run>(own + S::row_of(row) * pitch + k); });
      unrolled<S::own_columns>([&](int column) {
        const auto b = load_shared<run>(streamed + S::column_of(column) * pitch + k);
        unrolled<S::own_rows>([&](int row) {
          unrolled<run>([&](int at) { to(row, column) += a[row][at] * b[at]; });
        });
      });
    }
  }

  __device__ __forceinline__ static void add_weighted_rows(const S& weights, const T* streamed,
                                                           Accumulator<Tiling>& to) {
    // The lanes of a quad take turns to hand out the weights that they hold.
#pragma unroll 1
    for (int holder = 0; holder < 4; ++holder) {
      unrolled<S::own_columns>([&](int k) {
        float a[S::own_rows];
        unrolled<S::own_rows>(
            [&](int row) { a[row] = __shfl_sync(all_lanes, weights(row, k), holder, 4); });
        const T* from = streamed + S::column_of(k, holder) * pitch;
        unrolled<Tiling::head_size / 8>([&](int n) {
          const auto b = load_shared<2>(from + S::column_of(2 * n));
          unrolled<S::own_rows>([&](int row) {
            to(row, 2 * n) += a[row] * b[0];
            to(row, 2 * n + 1) += a[row] * b[1];
          });
        });
      });
    }
  }
};

/// Calls `body` with the best of the two for this type and GPU.
template <class Tiling, class Body>
__device__ __forceinline__ void with_best_gemm(Body body) {
  if constexpr (std::is_same_v<typename Tiling::Element, __nv_bfloat16>) {
    if (ptx::has_bf16_mma()) return body(TensorCores<Tiling>{});
  }
  body(Fma<Tiling>{});
}

/// own * streamed', for two tiles in shared memory.
template <class Tiling, class T>
__device__ __forceinline__ Scores<Tiling> dot_rows(const T* own, const T* streamed) {
  Scores<Tiling> scores;
  with_best_gemm<Tiling>([&](auto gemm) { gemm.dot_rows(own, streamed, scores); });
  return scores;
}

/// to += weights * streamed
template <class Tiling, class T>
__device__ __forceinline__ void add_weighted_rows(const Scores<Tiling>& weights, const T* streamed,
                                                  Accumulator<Tiling>& to) {
  with_best_gemm<Tiling>([&](auto gemm) { gemm.add_weighted_rows(weights, streamed, to); });
}

}  // namespace ringtrain::cuda::attention
