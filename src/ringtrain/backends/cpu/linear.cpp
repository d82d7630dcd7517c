#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/ops.h"

namespace ringtrain::cpu {
namespace {

void drop_out(const Resources& resources, const Dropout& dropout, const Tensor& tensor) {
  const Masks masks(dropout);
  const Floats values(tensor);
  const int64_t width = tensor.columns();
  Team(resources, {tensor.rows(), width, width}).run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      float* piece = values.read(row * width, width, part.scratch);
      masks.apply(row, width, piece);
      values.commit(row * width, width, piece);
    }
  });
}

}  // namespace

void CpuBackend::linear(const Linear& op) {
  if (op.input.rows() == 0) return;
  multiply({.left = op.input,
            .right = op.weight,
            .transpose_right = true,
            .bias = op.bias,
            .activation = op.activation,
            .dropout = op.dropout,
            .result = {op.output}});
}

void CpuBackend::linear_backward(const Linear& op, const LayerGradients& gradients) {
  if (op.input.rows() == 0) return zero_parameter_gradients(gradients);
  undo_activation(op.activation, op.dropout.rate, op.output, gradients);
  multiply({.left = gradients.output,
            .transpose_left = true,
            .right = op.input,
            .result = gradients.weight});
  if (!gradients.input.tensor) return;
  multiply({.left = gradients.output, .right = op.weight, .result = gradients.input});
}

void CpuBackend::multiply(const Gemm& gemm) {
  const bool native = native_bf16_ && gemm.left.dtype() == DType::bf16;
  if (own_gemms_ && !native) return cpu::multiply(resources_, gemm);
  from_library(gemm.result, true, [&](const Destination& result) {
    Gemm given = gemm;
    given.left = for_library(gemm.left);
    given.right = for_library(gemm.right);
    given.result = result;
    primitives_.multiply(given);
    if (gemm.dropout.rate > 0) drop_out(resources_, gemm.dropout, result.tensor);
  });
}

}  // namespace ringtrain::cpu
