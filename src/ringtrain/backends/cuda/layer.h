#pragma once

#include "ringtrain/backends/cuda/cuda_backend.h"

/// What follows the GEMM or cuDNN's call in both a Linear and a Convolution.
namespace ringtrain::cuda {

struct LayerEnding {
  int64_t features;  ///< The size of the output's last axis
  const Tensor& bias;
  Activation activation;
  Dropout dropout;
  const Tensor& output;
};

/// Turns their result, which `output` holds, into the layer's output.
void finish_layer(CudaBackend& backend, const LayerEnding& ending);

/// Turns the output's gradient into that result's, in place, and delivers the bias's.
void finish_layer_backward(CudaBackend& backend, const LayerEnding& ending,
                           const LayerGradients& gradients);

}  // namespace ringtrain::cuda
