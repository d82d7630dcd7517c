#pragma once

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/team.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {

/// The size that cuts `size` into the fewest pieces of at most `limit`, and makes them about equal.
constexpr int64_t even_step(int64_t size, int64_t limit, int64_t unit) {
  return round_up(divide_up(size, divide_up(size, limit)), unit);
}

/// result = dropout(activation(left * right + bias)). No size may be zero, and a result that is
/// added to has no activation or dropout.
struct Gemm {
  Tensor left;
  bool transpose_left = false;
  Tensor right;
  bool transpose_right = false;
  Tensor bias;
  Activation activation = Activation::none;
  Dropout dropout;
  Destination result;

  /// Applies the bias, the activation and dropout to `count` sums of a row, from column `first` on.
  void finish(int64_t row, int64_t first, int64_t count, float* sums) const {
    if (bias) add_scaled(1, bias.data<float>() + first, count, sums);
    if (activation != Activation::relu) return;
    rectify(sums, count);
    Masks(dropout).apply(row, count, sums, first);
  }
};

/// In fp32 arithmetic, on operands of either compute type. The result does not depend on the number
/// of threads.
void multiply(const Resources& resources, const Gemm& gemm);

/// The same for a GEMM of so few rows that packing would not pay.
bool is_skinny(const Gemm& gemm);
void multiply_skinny(const Resources& resources, const Gemm& gemm);

}  // namespace ringtrain::cpu
