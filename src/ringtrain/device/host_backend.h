#pragma once

#include "ringtrain/device/allocator.h"
#include "ringtrain/device/backend.h"

namespace ringtrain {

/// Memory and streams for backends that compute on the host, where work is done when it is queued.
class HostBackend : public Backend {
 public:
  explicit HostBackend(const BackendOptions& options)
      : allocator_(host_memory_source(), options.cache_memory) {}

  Tensor allocate(DType dtype, Shape shape) final;
  Tensor allocate_pinned(DType dtype, Shape shape) final { return allocate(dtype, shape); }
  std::unique_ptr<Event> make_event() final;
  void copy(const Tensor& from, const Tensor& to, Stream stream) override;

  /// What the allocator has taken from the system.
  size_t held_bytes() const { return allocator_.held_bytes(); }

 private:
  CachingAllocator allocator_;
};

}  // namespace ringtrain
