#include "ringtrain/backends/cuda/fused_pool.h"
#include "ringtrain/backends/cuda/layer.h"

namespace ringtrain::cuda {
namespace {

LayerEnding ending_of(const Convolution& op) {
  return {op.weight.rows(), op.bias, op.activation, Dropout{}, op.output};
}

// The gradients of the weight and the input, from that of the result before the bias.
void convolve_backward(CudaBackend& gpu, const Convolution& op, const Tensor& given,
                       const LayerGradients& gradients) {
  if (op.input.elements() == 0) {
    if (!gradients.weight.add) gpu.fill_zero(gradients.weight.tensor);
    return;
  }
  gpu.dnn().weight_gradient(op, given, gradients.weight);
  if (gradients.input.tensor) gpu.dnn().input_gradient(op, given, gradients.input);
}

void convolution(CudaBackend& gpu, const Convolution& op) {
  if (op.output.elements() == 0) return;
  gpu.dnn().convolve(op);
  finish_layer(gpu, ending_of(op));
}

void convolution_backward(CudaBackend& gpu, const ConvolutionBackward& op) {
  finish_layer_backward(gpu, ending_of(op.forward), op.gradients);
  convolve_backward(gpu, op.forward, op.gradients.output, op.gradients);
}

void pooled_convolution(CudaBackend& gpu, const PooledConvolution& op) {
  Convolution unpooled = op.convolution;
  unpooled.output = gpu.allocate(op.output.dtype(), unpooled.output_shape());
  if (unpooled.output.elements() > 0) gpu.dnn().convolve(unpooled);
  finish_and_pool(gpu, op, unpooled.output);
}

void pooled_convolution_backward(CudaBackend& gpu, const PooledConvolutionBackward& op) {
  const Convolution& layer = op.forward.convolution;
  const Tensor unpooled = gpu.allocate(layer.input.dtype(), layer.output_shape());
  finish_and_pool_backward(gpu, op, unpooled);
  convolve_backward(gpu, layer, unpooled, op.gradients);
}

}  // namespace

void add_convolution_kernels(Kernels& kernels) {
  kernels.add(convolution, convolution_backward, pooled_convolution_backward);
  kernels.add_if(pooled_convolution, [](const CudaBackend& gpu, const PooledConvolution& op) {
    return gpu.info().uses(FastPath::fused_bias) && op.window <= max_fused_window;
  });
}

}  // namespace ringtrain::cuda
