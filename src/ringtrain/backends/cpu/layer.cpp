// What Linear and Convolution share.

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {

Tensor CpuBackend::for_library(const Tensor& tensor) {
  if (tensor.dtype() == DType::fp32 || native_bf16_) return tensor;
  Tensor wide = allocate(DType::fp32, tensor.shape());
  convert(tensor, 1, {wide});
  return wide;
}

void CpuBackend::from_library(const Destination& to, bool can_add,
                              const std::function<void(const Destination&)>& produce) {
  const DType dtype = native_bf16_ ? to.tensor.dtype() : DType::fp32;
  if (dtype == to.tensor.dtype() && (can_add || !to.add)) return produce(to);
  const Tensor temporary = allocate(dtype, to.tensor.shape());
  produce({temporary});
  convert(temporary, 1, to);
}

void CpuBackend::undo_activation(Activation activation, float dropout_rate, const Tensor& output,
                                 const LayerGradients& gradients) {
  const bool relu = activation == Activation::relu;
  const bool bias = static_cast<bool>(gradients.bias.tensor);
  if (!relu && !bias) return;
  const int64_t width = gradients.output.shape().sizes().back();
  const Floats outputs(output);
  const Floats given(gradients.output);
  const Team team(resources_, {gradients.output.elements() / width, width, 3 * width});
  team.run([&](const Part& part) {
    float* sums = part.scratch;
    std::fill_n(sums, width, 0.0F);
    for (int64_t offset = part.begin * width; offset < part.end * width; offset += width) {
      float* gradient = given.read(offset, width, sums + width);
      if (relu) {
        gate(gradient, outputs.read(offset, width, sums + 2 * width), 1 / (1 - dropout_rate), width,
             gradient);
        given.commit(offset, width, gradient);
      }
      add_scaled(1, gradient, width, sums);
    }
  });
  store(team.add_up(width), gradients.bias);
}

void CpuBackend::zero_parameter_gradients(const LayerGradients& gradients) {
  if (!gradients.weight.add) fill_zero(gradients.weight.tensor);
  if (!gradients.bias.add) fill_zero(gradients.bias.tensor);
}

}  // namespace ringtrain::cpu
