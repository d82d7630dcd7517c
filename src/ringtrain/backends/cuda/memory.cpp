#include "ringtrain/backends/cuda/memory.h"

#include "ringtrain/backends/cuda/blocking_call.h"
#include "ringtrain/backends/cuda/check.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"

namespace ringtrain::cuda {
namespace {

void* acquire(cudaError_t (*allocate)(void**, size_t), const char* call, size_t bytes) {
  const BlockingCall blocking;
  void* block = nullptr;
  const cudaError_t status = allocate(&block, bytes);
  if (status == cudaErrorMemoryAllocation) {
    // Left in place, the error would be blamed on the next launch.
    static_cast<void>(cudaGetLastError());
    return nullptr;
  }
  check(status, call);
  return block;
}

// Queued work may still use the block, and CUDA does not promise that freeing waits for it. These
// calls fail only with an error of earlier work, which the next wait reports.
void release(cudaError_t (*free)(void*), void* block) {
  const BlockingCall blocking;
  static_cast<void>(cudaDeviceSynchronize());
  static_cast<void>(free(block));
}

std::string size_text(size_t bytes) { return byte_size(static_cast<double>(bytes)); }

void report_full_gpu(size_t wanted, size_t held) {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  throw OutOfMemory(
      concat("out of GPU memory: ", size_text(wanted), " more is needed, but ", size_text(free),
             " of ", size_text(total), " is free, and this rank holds ", size_text(held),
             ". nvidia-smi shows whether another process uses the GPU."),
      "Lower batch_size, raise gradient_accumulation_steps, or use --precision=bf16.");
}

void report_full_host(size_t wanted, size_t held) {
  fail("out of pinned host memory: ", size_text(wanted), " more is needed, with ", size_text(held),
       " in use. Ask for more memory.");
}

}  // namespace

CachingAllocator::Source device_memory_source() {
  return {.acquire = [](size_t bytes) { return acquire(cudaMalloc, "cudaMalloc", bytes); },
          .release = [](void* block) { release(cudaFree, block); },
          .report_exhaustion = report_full_gpu,
          .split_blocks = true};
}

CachingAllocator::Source pinned_memory_source() {
  return {.acquire = [](size_t bytes) { return acquire(cudaMallocHost, "cudaMallocHost", bytes); },
          .release = [](void* block) { release(cudaFreeHost, block); },
          .report_exhaustion = report_full_host};
}

size_t workspace_limit() {
  constexpr const char* variable = "RINGTRAIN_CUDA_WORKSPACE_MIB";
  constexpr int64_t largest = int64_t{1} << 20;
  const std::string text = environment(variable).value_or("256");
  const auto mebibytes = parse_integer(text);
  if (!mebibytes || *mebibytes < 0 || *mebibytes > largest) {
    refuse(variable, " must be a whole number from 0 to ", largest, ", not '", text, "'.");
  }
  return static_cast<size_t>(*mebibytes) << 20;
}

}  // namespace ringtrain::cuda
