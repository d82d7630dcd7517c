#include "ringtrain/backends/cpu/direct_convolution.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

PooledConvolution unpooled(const Convolution& op) { return {op, 1, op.output}; }

void convolution(CpuBackend& cpu, const Convolution& op) {
  if (op.input.rows() == 0) return;
  if (DirectConvolution::suits(unpooled(op))) {
    DirectConvolution(cpu.resources(), unpooled(op)).forward();
    return;
  }
  cpu.from_library({op.output}, false, [&](const Destination& output) {
    Convolution given = op;
    given.input = cpu.for_library(op.input);
    given.weight = cpu.for_library(op.weight);
    given.output = output.tensor;
    cpu.primitives().convolve(given);
  });
}

void convolution_backward(CpuBackend& cpu, const ConvolutionBackward& backward) {
  const Convolution& op = backward.forward;
  const LayerGradients& gradients = backward.gradients;
  if (op.input.rows() == 0) return cpu.zero_parameter_gradients(gradients);
  if (DirectConvolution::suits(unpooled(op)) && !gradients.input.tensor) {
    return DirectConvolution(cpu.resources(), unpooled(op)).backward(gradients);
  }
  cpu.undo_activation(op.activation, 0, op.output, gradients);
  const Tensor gradient = cpu.for_library(gradients.output);
  const Convolution given{.input = cpu.for_library(op.input),
                          .weight = cpu.for_library(op.weight),
                          .stride = op.stride,
                          .padding = op.padding};
  cpu.from_library(gradients.weight, false, [&](const Destination& result) {
    cpu.primitives().convolve_backward_to_weight(given, gradient, result.tensor);
  });
  if (!gradients.input.tensor) return;
  cpu.from_library(gradients.input, false, [&](const Destination& result) {
    cpu.primitives().convolve_backward_to_input(given, gradient, result.tensor);
  });
}

void pooled_convolution(CpuBackend& cpu, const PooledConvolution& op) {
  DirectConvolution(cpu.resources(), op).forward();
}

void pooled_convolution_backward(CpuBackend& cpu, const PooledConvolutionBackward& backward) {
  const PooledConvolution& op = backward.forward;
  const LayerGradients& gradients = backward.gradients;
  if (!gradients.input.tensor) return DirectConvolution(cpu.resources(), op).backward(gradients);
  // Few channels after the first layer are rare enough to compute the convolution again.
  Convolution again = op.convolution;
  again.output = cpu.allocate(op.output.dtype(), again.output_shape());
  convolution(cpu, again);
  LayerGradients before_pooling = gradients;
  before_pooling.output = cpu.allocate(op.output.dtype(), again.output_shape());
  cpu.run(PoolBackward{op.pool_of(again.output), gradients.output, {before_pooling.output}});
  convolution_backward(cpu, {again, before_pooling});
}

}  // namespace

void add_convolution_kernels(Kernels& kernels) {
  kernels.add(convolution, convolution_backward);
  kernels.add_if(pooled_convolution, [](CpuBackend&, const PooledConvolution& op) {
    return DirectConvolution::suits(op);
  });
  kernels.add_if(pooled_convolution_backward, [](CpuBackend&, const PooledConvolutionBackward& op) {
    return DirectConvolution::suits(op.forward);
  });
}

}  // namespace ringtrain::cpu
