#include "ringtrain/backends/cuda/attention/fused.h"
#include "ringtrain/backends/cuda/attention/unfused.h"

namespace ringtrain::cuda {
namespace {

bool is_fused(const Attention& op, const DeviceInfo& device) {
  return device.uses(FastPath::fused_attention) && op.head_size() <= attention::max_head_size;
}

attention::Target target_of(const CudaBackend& backend) {
  return {backend.compute_stream(), backend.max_shared_memory_bytes(),
          backend.info().uses(FastPath::wide_access)};
}

void attend(CudaBackend& gpu, const Attention& op) {
  if (!is_fused(op, gpu.info()))
    return unfused::forward(gpu, gpu.blas(), op, gpu.workspace_limit());
  const auto forward =
      op.key_value.dtype() == DType::bf16 ? attention::forward_in_bf16 : attention::forward_in_fp32;
  forward(op, target_of(gpu));
}

void attend_backward(CudaBackend& gpu, const AttentionBackward& backward) {
  const Attention& op = backward.forward;
  const AttentionGradients& gradients = backward.gradients;
  if (!is_fused(op, gpu.info()))
    return unfused::backward(gpu, gpu.blas(), op, gradients, gpu.workspace_limit());
  const int64_t rows = op.output_shape().rows();
  Attention saved = op;
  if (!op.output || !op.log_sum_exp) {
    saved.output = gpu.allocate(op.key_value.dtype(), op.output_shape());
    saved.log_sum_exp = gpu.allocate(DType::fp32, {op.heads, rows});
    attend(gpu, saved);
  }
  const Tensor states = gpu.allocate(DType::uint8, {op.heads, rows, sizeof(attention::QueryState)});
  const auto launch = op.key_value.dtype() == DType::bf16 ? attention::backward_in_bf16
                                                          : attention::backward_in_fp32;
  launch(saved, gradients, static_cast<attention::QueryState*>(states.raw()), target_of(gpu));
}

}  // namespace

void add_attention_kernels(Kernels& kernels) { kernels.add(attend, attend_backward); }

}  // namespace ringtrain::cuda
