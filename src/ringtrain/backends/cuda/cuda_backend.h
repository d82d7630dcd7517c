#pragma once

#include <optional>

#include "ringtrain/backends/cuda/blas.h"
#include "ringtrain/backends/cuda/dnn.h"
#include "ringtrain/backends/cuda/gpu_survey.h"
#include "ringtrain/backends/cuda/streams.h"
#include "ringtrain/device/allocator.h"
#include "ringtrain/device/backend.h"
#include "ringtrain/job/phase_deadline.h"

namespace ringtrain::cuda {

/// The calling thread's current GPU. Each family of ops is defined in a file of its own.
///
/// Scratch tensors are dropped as soon as their kernels are queued. That is safe because every op
/// runs on the compute stream, so whatever reuses the memory runs after them.
class CudaBackend final : public Backend {
 public:
  CudaBackend(const GpuCard& card, std::span<const GpuLibrary> libraries,
              const BackendOptions& options);
  ~CudaBackend() override;

  const DeviceInfo& info() const override { return info_; }
  std::string check_precision(DType compute) const override;
  void disable(FastPath path) override { info_.disabled.insert(path); }
  MemoryUse memory_use() const override {
    return {device_memory_.peak_allocated_bytes(), device_memory_.peak_held_bytes()};
  }

  Tensor allocate(DType dtype, Shape shape) override;
  Tensor allocate_pinned(DType dtype, Shape shape) override;
  std::unique_ptr<Event> make_event() override { return make_event_on(streams_); }
  std::unique_ptr<Timer> make_timer() override { return make_timer_on(streams_); }
  void copy(const Tensor& from, const Tensor& to, Stream stream) override;

  std::vector<std::byte> new_group_id() override;
  std::unique_ptr<DeviceCollectives> join_group(const CollectiveGroup& group) override;

  void begin_range(const char* name) override;
  void end_range() override;

  bool supports(const Op& op) override { return kernels_.has(*this, op); }

  // What kernels need.
  cudaStream_t compute_stream() const { return (*streams_)[Stream::compute]; }
  size_t max_shared_memory_bytes() const { return max_shared_memory_bytes_; }
  size_t workspace_limit() const { return workspace_limit_; }
  const Blas& blas() const { return blas_; }
  /// It is made at the first use, because it loads hundreds of megabytes that a transformer never
  /// needs.
  Dnn& dnn();

 private:
  void execute(const Op& op) override;

  /// Declared first, so that it outlasts every other member's destructor.
  std::optional<PhaseDeadline> shutdown_deadline_;
  Kernels kernels_;
  DeviceInfo info_;
  int capability_;
  size_t max_shared_memory_bytes_;
  bool allow_tf32_;
  size_t workspace_limit_;
  std::shared_ptr<Streams> streams_;
  CachingAllocator device_memory_;
  CachingAllocator pinned_memory_;
  Blas blas_;
  std::optional<Dnn> dnn_;
};

}  // namespace ringtrain::cuda
