#pragma once

#include "ringtrain/backends/cpu/processor.h"

namespace ringtrain::cpu {

/// result[rows, columns] = left[rows, depth] * right[depth, columns], on one thread, for operands
/// that lie in cache. Attention needs thousands of these in a step, in ever new sizes; packing
/// them, or a oneDNN primitive for each, would cost more than the GEMM.
struct SmallGemm {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* left;
  int64_t left_row_stride;
  int64_t left_depth_stride;  ///< With a row stride of 1, `left` is read transposed
  const float* right;
  int64_t right_stride;
  float* result;
  int64_t result_stride;
  bool add = false;
};

void multiply(VectorLevel level, const SmallGemm& gemm);

/// From one dense matrix into another.
void transpose(VectorLevel level, const float* from, int64_t rows, int64_t columns, float* to);

}  // namespace ringtrain::cpu
