#pragma once

#include "ringtrain/backends/cuda/check.h"
#include "ringtrain/backends/cuda/ops.h"
#include "ringtrain/backends/cuda/owned.h"

/// Our operands in cuDNN's terms. Its sizes are always in the order N, C, H, W, whatever the
/// layout.
namespace ringtrain::cuda {

using ImageDescriptor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;
using FilterDescriptor = Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor>;
using ConvolutionDescriptor =
    Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor>;

ImageDescriptor describe_images(const Shape& shape, DType dtype);
FilterDescriptor describe_filter(const Shape& shape, DType dtype);
ConvolutionDescriptor describe(const Convolution& op);

}  // namespace ringtrain::cuda
