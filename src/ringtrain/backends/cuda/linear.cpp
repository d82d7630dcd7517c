#include "ringtrain/backends/cuda/layer.h"

namespace ringtrain::cuda {
namespace {

LayerEnding ending_of(const Linear& op) {
  return {op.weight.rows(), op.bias, op.activation, op.dropout, op.output};
}

void linear(CudaBackend& gpu, const Linear& op) {
  gpu.blas().multiply(plain(op.input), transposed(op.weight), {op.output});
  finish_layer(gpu, ending_of(op));
}

void linear_backward(CudaBackend& gpu, const LinearBackward& backward) {
  const Linear& op = backward.forward;
  const LayerGradients& gradients = backward.gradients;
  finish_layer_backward(gpu, ending_of(op), gradients);
  if (gradients.weight.tensor) {
    gpu.blas().multiply(transposed(gradients.output), plain(op.input), gradients.weight);
  }
  if (gradients.input.tensor) {
    gpu.blas().multiply(plain(gradients.output), plain(op.weight), gradients.input);
  }
}

}  // namespace

void add_linear_kernels(Kernels& kernels) { kernels.add(linear, linear_backward); }

}  // namespace ringtrain::cuda
