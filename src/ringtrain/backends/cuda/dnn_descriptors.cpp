#include "ringtrain/backends/cuda/dnn_descriptors.h"

#include "ringtrain/core/error.h"

namespace ringtrain::cuda {
namespace {

template <class Descriptor>
Descriptor create(cudnnStatus_t (*create_descriptor)(typename Descriptor::pointer*)) {
  typename Descriptor::pointer created = nullptr;
  check(create_descriptor(&created), "creating a cuDNN descriptor");
  return Descriptor(created);
}

cudnnDataType_t type_of(DType dtype) {
  if (dtype == DType::bf16) return CUDNN_DATA_BFLOAT16;
  require(dtype == DType::fp32, "images cannot be ", name_of(dtype));
  return CUDNN_DATA_FLOAT;
}

}  // namespace

ImageDescriptor describe_images(const Shape& shape, DType dtype) {
  auto images = create<ImageDescriptor>(cudnnCreateTensorDescriptor);
  check(
      cudnnSetTensor4dDescriptor(images.get(), CUDNN_TENSOR_NHWC, type_of(dtype), as_int(shape[0]),
                                 as_int(shape[3]), as_int(shape[1]), as_int(shape[2])),
      "cudnnSetTensor4dDescriptor");
  return images;
}

FilterDescriptor describe_filter(const Shape& shape, DType dtype) {
  auto filter = create<FilterDescriptor>(cudnnCreateFilterDescriptor);
  check(
      cudnnSetFilter4dDescriptor(filter.get(), type_of(dtype), CUDNN_TENSOR_NHWC, as_int(shape[0]),
                                 as_int(shape[3]), as_int(shape[1]), as_int(shape[2])),
      "cudnnSetFilter4dDescriptor");
  return filter;
}

ConvolutionDescriptor describe(const Convolution& op) {
  auto convolution = create<ConvolutionDescriptor>(cudnnCreateConvolutionDescriptor);
  const int padding = as_int(op.padding);
  const int stride = as_int(op.stride);
  check(cudnnSetConvolution2dDescriptor(convolution.get(), padding, padding, stride, stride, 1, 1,
                                        CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
        "cudnnSetConvolution2dDescriptor");
  return convolution;
}

}  // namespace ringtrain::cuda
