#pragma once

#include "ringtrain/backends/cpu/team.h"

namespace ringtrain::cpu {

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
};

/// In fp32 arithmetic, on operands of either compute type. The result does not depend on the number
/// of threads.
void multiply(const Resources& resources, const Gemm& gemm);

}  // namespace ringtrain::cpu
