#pragma once

#include "ringtrain/backends/cuda/cuda_backend.h"

/// The bias, ReLU and max pooling that follow a convolution, as one kernel in each direction.
namespace ringtrain::cuda {

/// The forward kernel saves the position of each maximum in one byte, which limits the window.
inline constexpr int64_t max_fused_window = 15;

/// Writes the op's output and argmax from `unpooled`, the convolution's result before the bias.
void finish_and_pool(CudaBackend& backend, const PooledConvolution& op, const Tensor& unpooled);

/// Overwrites all of `unpooled_gradient`, and delivers the bias's gradient.
void finish_and_pool_backward(CudaBackend& backend, const PooledConvolutionBackward& op,
                              const Tensor& unpooled_gradient);

}  // namespace ringtrain::cuda
