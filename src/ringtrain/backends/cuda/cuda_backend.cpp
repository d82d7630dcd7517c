#include "ringtrain/backends/cuda/cuda_backend.h"

#include "ringtrain/backends/cuda/blocking_call.h"
#include "ringtrain/backends/cuda/check.h"
#include "ringtrain/backends/cuda/memory.h"
#include "ringtrain/core/error.h"

// NVTX is only a header, and some installations leave it out.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
static void nvtxRangePushA(const char* /*name*/) {}
static void nvtxRangePop() {}
#endif

namespace ringtrain::cuda {
namespace {

DeviceInfo info_of(const GpuCard& card, std::span<const GpuLibrary> libraries) {
  DeviceInfo info{.kind = "cuda",
                  .name = card.name,
                  .uuid = card.uuid,
                  .host_memory = false,
                  .memory_bytes = card.memory_bytes,
                  .bus_id = card.bus_id,
                  .disabled = fast_paths_disabled_by_user()};
  for (const GpuLibrary& library : libraries) info.libraries[library.name] = dotted(library.loaded);
  return info;
}

// What cuBLAS's manual recommends. With a workspace of ours it allocates none inside a step.
int64_t blas_workspace_bytes(int capability) { return int64_t{capability >= 90 ? 32 : 4} << 20; }

Tensor allocate_from(CachingAllocator& allocator, DType dtype, Shape shape) {
  return {allocator.allocate(static_cast<size_t>(shape.elements()) * size_of(dtype)), dtype, shape};
}

Kernels collect_kernels() {
  Kernels kernels;
  add_adafactor_kernels(kernels);
  add_attention_kernels(kernels);
  add_convolution_kernels(kernels);
  add_elementwise_kernels(kernels);
  add_embedding_kernels(kernels);
  add_feed_forward_kernels(kernels);
  add_linear_kernels(kernels);
  add_loss_kernels(kernels);
  add_norm_kernels(kernels);
  add_optimizer_kernels(kernels);
  add_pool_kernels(kernels);
  add_residual_norm_kernels(kernels);
  add_rope_kernels(kernels);
  add_row_kernels(kernels);
  return kernels;
}

}  // namespace

CudaBackend::CudaBackend(const GpuCard& card, std::span<const GpuLibrary> libraries,
                         const BackendOptions& options)
    : kernels_(collect_kernels()),
      info_(info_of(card, libraries)),
      capability_(card.capability),
      max_shared_memory_bytes_(card.max_shared_memory_bytes),
      allow_tf32_(options.allow_tf32),
      workspace_limit_(cuda::workspace_limit()),
      streams_(std::make_shared<Streams>(options.wait_timeout_seconds)),
      device_memory_(device_memory_source(), options.cache_memory),
      pinned_memory_(pinned_memory_source(), options.cache_memory),
      blas_(compute_stream(),
            allocate_from(device_memory_, DType::uint8, {blas_workspace_bytes(capability_)}),
            allow_tf32_) {}

// Freeing memory and handles waits for the GPU, which may be stuck.
CudaBackend::~CudaBackend() {
  shutdown_deadline_.emplace("releasing the GPU", streams_->timeout_seconds());
}

std::string CudaBackend::check_precision(DType compute) const {
  if (compute != DType::fp32 && compute != DType::bf16) {
    refuse("GPUs compute in fp32 or bf16, not in ", name_of(compute), ".");
  }
  if (compute == DType::bf16 && capability_ < 80) {
    refuse("bf16 needs a GPU of sm_80 or later, but this one (", info_.name, ") is sm_",
           capability_, " and has no bf16 arithmetic. Pass --precision=fp32.");
  }
  return "";
}

Tensor CudaBackend::allocate(DType dtype, Shape shape) {
  return allocate_from(device_memory_, dtype, shape);
}

Tensor CudaBackend::allocate_pinned(DType dtype, Shape shape) {
  return allocate_from(pinned_memory_, dtype, shape);
}

void CudaBackend::copy(const Tensor& from, const Tensor& to, Stream stream) {
  require(from.bytes() == to.bytes(), "cannot copy ", from.bytes(), " bytes into ", to.bytes());
  if (to.bytes() == 0) return;
  const BlockingCall blocking;
  check(cudaMemcpyAsync(to.raw(), from.raw(), to.bytes(), cudaMemcpyDefault, (*streams_)[stream]),
        "cudaMemcpyAsync");
}

void CudaBackend::execute(const Op& op) {
  require(supports(op), "the GPU has no kernel for ", op.name(),
          " with these operands, and never computes on the host instead. Use --device=cpu.");
  kernels_.run(*this, op);
}

void CudaBackend::begin_range(const char* name) { nvtxRangePushA(name); }

void CudaBackend::end_range() { nvtxRangePop(); }

Dnn& CudaBackend::dnn() {
  if (!dnn_) dnn_.emplace(*this, compute_stream(), workspace_limit_, allow_tf32_);
  return *dnn_;
}

}  // namespace ringtrain::cuda
