#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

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

void linear(CpuBackend& cpu, const Linear& op) {
  if (op.input.rows() == 0) return;
  cpu.multiply({.left = op.input,
                .right = op.weight,
                .transpose_right = true,
                .bias = op.bias,
                .activation = op.activation,
                .dropout = op.dropout,
                .result = {op.output}});
}

void linear_backward(CpuBackend& cpu, const LinearBackward& backward) {
  const Linear& op = backward.forward;
  const LayerGradients& gradients = backward.gradients;
  if (op.input.rows() == 0) return cpu.zero_parameter_gradients(gradients);
  cpu.undo_activation(op.activation, op.dropout.rate, op.output, gradients);
  if (gradients.weight.tensor) {
    cpu.multiply({.left = gradients.output,
                  .transpose_left = true,
                  .right = op.input,
                  .result = gradients.weight});
  }
  if (!gradients.input.tensor) return;
  cpu.multiply({.left = gradients.output, .right = op.weight, .result = gradients.input});
}

}  // namespace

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

void add_linear_kernels(Kernels& kernels) { kernels.add(linear, linear_backward); }

}  // namespace ringtrain::cpu
