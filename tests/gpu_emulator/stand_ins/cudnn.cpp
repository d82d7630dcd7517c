// cuDNN's handle and versions. Descriptors need no GPU, so they are the real library's.

#include "gpu_emulator/machine/memory.h"
#include "gpu_emulator/machine/settings.h"
#include "gpu_emulator/machine/streams.h"
#include "gpu_emulator/stand_ins/cudnn_tensors.h"
#include "gpu_emulator/stand_ins/devices.h"
#include "gpu_emulator/stand_ins/handles.h"

namespace gpu_emulator {

void demand_success(cudnnStatus_t status, const char* call) {
  demand(status == CUDNN_STATUS_SUCCESS, "the real ", call, " gave ", cudnnGetErrorString(status));
}

Floats Images::at(const void* data, const std::string& what) const {
  const Floats values{data, type == CUDNN_DATA_BFLOAT16};
  demand(type == CUDNN_DATA_FLOAT || (values.bf16 && settings().capability >= 80), what,
         " has the unsupported type ", type);
  // The documentation asks for 16 bytes only for tensor cores, but any algorithm may use them.
  check_range(Space::device, data, static_cast<size_t>(elements()) * values.element_bytes(), 16,
              what);
  return values;
}

Images describe(cudnnTensorDescriptor_t descriptor) {
  Images images{};
  Images strides{};
  demand_success(
      cudnnGetTensor4dDescriptor(descriptor, &images.type, &images.count, &images.channels,
                                 &images.height, &images.width, &strides.count, &strides.channels,
                                 &strides.height, &strides.width),
      "cudnnGetTensor4dDescriptor");
  demand(strides.channels == 1 && strides.width == images.pixel(0, 0, 1) &&
             strides.height == images.pixel(0, 1, 0) && strides.count == images.pixel(1, 0, 0),
         "a cuDNN tensor is not packed NHWC");
  return images;
}

Images describe(cudnnFilterDescriptor_t descriptor) {
  Images filters{};
  cudnnTensorFormat_t format{};
  demand_success(cudnnGetFilter4dDescriptor(descriptor, &filters.type, &format, &filters.count,
                                            &filters.channels, &filters.height, &filters.width),
                 "cudnnGetFilter4dDescriptor");
  demand(format == CUDNN_TENSOR_NHWC, "a cuDNN filter is not NHWC");
  return filters;
}

}  // namespace gpu_emulator

using namespace gpu_emulator;

size_t cudnnGetVersion() { return static_cast<size_t>(settings().cudnn_version); }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  const HostCall call;
  use_device("cudnnCreate");
  *handle = create_handle<cudnnContext>();
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  HostCall call;
  call.synchronize_device();
  destroy_handle(handle, "cudnnDestroy");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  const HostCall call;
  live(handle, "cudnnSetStream").stream = &checked(streamId, "cudnnSetStream");
  return CUDNN_STATUS_SUCCESS;
}
