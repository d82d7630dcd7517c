#include "ringtrain/train/setup/dry_backend.h"

#include "ringtrain/device/untouched_memory.h"

namespace ringtrain {
namespace {

CachingAllocator::Source source_like(bool gpu) {
  CachingAllocator::Source source = untouched_memory_source();
  source.split_blocks = gpu;
  return source;
}

}  // namespace

DryBackend::DryBackend(Backend& cpu, bool as_gpu)
    : ForwardingBackend(cpu),
      info_(as_gpu ? DeviceInfo{.kind = "cuda", .host_memory = false} : cpu.info()),
      allocator_(source_like(as_gpu), /*caching=*/true) {}

MemoryUse DryBackend::memory_use() const {
  return {allocator_.peak_allocated_bytes(), allocator_.peak_held_bytes()};
}

Tensor DryBackend::allocate(DType dtype, Shape shape) {
  return {allocator_.allocate(static_cast<size_t>(shape.elements()) * size_of(dtype)), dtype,
          shape};
}

void DryBackend::copy(const Tensor& from, const Tensor& to, Stream stream) {
  // An op checks the batch's indices before it would run, so those must arrive.
  if (to.dtype() != DType::fp32 && to.dtype() != DType::bf16) {
    ForwardingBackend::copy(from, to, stream);
  }
}

}  // namespace ringtrain
