#include "ringtrain/backends/cpu/small_gemm.h"

#include <bit>

#include "ringtrain/backends/cpu/vectors.h"

namespace ringtrain::cpu {
namespace {

// Keeps a tile of `rows` by `vectors` sums in registers for the whole depth.
template <int rows, int vectors, int lanes>
void multiply_tile(const SmallGemm& gemm, int64_t first_row, int64_t first_column) {
  const float* left = gemm.left + first_row * gemm.left_row_stride;
  const float* right = gemm.right + first_column;
  Vector<lanes> sums[rows][vectors] = {};
  for (int64_t step = 0; step < gemm.depth; ++step) {
#pragma GCC unroll 8
    for (int row = 0; row < rows; ++row) {
      const float factor = left[row * gemm.left_row_stride];
#pragma GCC unroll 4
      for (int vector = 0; vector < vectors; ++vector) {
        Vector<lanes> factors;
        load(right + vector * lanes, factors);
        sums[row][vector] += factor * factors;
      }
    }
    left += gemm.left_depth_stride;
    right += gemm.right_stride;
  }
#pragma GCC unroll 8
  for (int row = 0; row < rows; ++row) {
    float* result = gemm.result + (first_row + row) * gemm.result_stride + first_column;
#pragma GCC unroll 4
    for (int vector = 0; vector < vectors; ++vector) {
      Vector<lanes> sum = sums[row][vector];
      if (gemm.add) {
        Vector<lanes> before;
        load(result + vector * lanes, before);
        sum += before;
      }
      save(sum, result + vector * lanes);
    }
  }
}

// Covers a strip of columns with tiles, and what is left with ever lower ones.
template <int rows, int vectors, int lanes>
void multiply_strip(const SmallGemm& gemm, int64_t row, int64_t column) {
  for (; row + rows <= gemm.rows; row += rows) {
    multiply_tile<rows, vectors, lanes>(gemm, row, column);
  }
  if constexpr (rows > 1) {
    multiply_strip<std::bit_floor(rows - 1U), vectors, lanes>(gemm, row, column);
  }
}

// Covers the columns with strips, and what is left with ever narrower ones.
template <int vectors, int lanes>
void multiply_strips(const SmallGemm& gemm, int64_t column) {
  // AVX-512 has 32 registers and the others 16; the sums may take three quarters of them.
  constexpr int rows = vectors == (lanes == 16 ? 4 : 2) ? 6 : 8;
  for (; column + vectors * lanes <= gemm.columns; column += vectors * lanes) {
    multiply_strip<rows, vectors, lanes>(gemm, 0, column);
  }
  if constexpr (vectors > 1) {
    multiply_strips<vectors / 2, lanes>(gemm, column);
  } else if constexpr (lanes > 1) {
    multiply_strips<1, (lanes > 4 ? 4 : 1)>(gemm, column);
  }
}

}  // namespace

void multiply(VectorLevel level, const SmallGemm& gemm) {
  run_vectorised(level, [&](auto lanes) {
    const SmallGemm unaliased = gemm;
    multiply_strips<(lanes == 16 ? 4 : 2), lanes>(unaliased, 0);
  });
}

void transpose(VectorLevel level, const float* from, int64_t rows, int64_t columns, float* to) {
  run_vectorised(level,
                 [=](auto lanes) { transpose<lanes>(from, columns, rows, columns, to, rows); });
}

}  // namespace ringtrain::cpu
