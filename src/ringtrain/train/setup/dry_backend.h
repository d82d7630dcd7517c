#pragma once

#include "ringtrain/device/allocator.h"
#include "ringtrain/device/forwarding_backend.h"

namespace ringtrain {

/// Allocates as a CPU's or a GPU's backend does, but runs no op, so its tensors take no memory.
class DryBackend final : public ForwardingBackend {
 public:
  /// `cpu` provides the events, and says which fused ops there are.
  DryBackend(Backend& cpu, bool as_gpu);

  const DeviceInfo& info() const override { return info_; }
  MemoryUse memory_use() const override;
  Tensor allocate(DType dtype, Shape shape) override;
  void copy(const Tensor& from, const Tensor& to, Stream stream) override;

 private:
  void execute(const ops::Op& /*op*/) override {}

  DeviceInfo info_;
  CachingAllocator allocator_;
};

}  // namespace ringtrain
