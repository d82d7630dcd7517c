// Compiles only if loaded/functions.h agrees with the headers of CUDA and NCCL.
#include <cuda_runtime_api.h>
#include <nccl.h>

#include "ringtrain/backends/cuda/loaded/functions.h"

namespace ringtrain::loaded {
namespace {

static_assert(cuda_not_ready == cudaErrorNotReady && nccl_in_progress == ncclInProgress);
static_assert(cuda_stream_non_blocking == cudaStreamNonBlocking);
static_assert(cuda_event_disable_timing == cudaEventDisableTiming);
static_assert(nccl_types == std::array<int, 9>{ncclFloat32, ncclBfloat16, ncclFloat64, ncclInt32,
                                               ncclInt64, ncclUint8, ncclFloat16, ncclInt8, -1});
static_assert(nccl_operators == std::array<int, 5>{ncclSum, ncclAvg, ncclMin, ncclMax, ncclProd});

/// Enums stand for ints, and handles for void pointers.
template <class Ours, class Theirs>
constexpr bool alike =
    sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;

template <class Library, class Result, class... Ours, class Status, class... Theirs>
constexpr bool matches(Function<Result(Ours...)> Library::* /*ours*/,
                       Status (* /*theirs*/)(Theirs...)) {
  return alike<Result, Status> && (alike<Ours, Theirs> && ...);
}

static_assert(matches(&Cuda::error_string, cudaGetErrorString));
static_assert(matches(&Cuda::last_error, cudaGetLastError));
static_assert(matches(&Cuda::set_device, cudaSetDevice));
static_assert(matches(&Cuda::allocate, static_cast<cudaError_t (*)(void**, size_t)>(cudaMalloc)));
static_assert(matches(&Cuda::free, cudaFree));
static_assert(matches(&Cuda::set, cudaMemsetAsync));
static_assert(matches(&Cuda::priority_range, cudaDeviceGetStreamPriorityRange));
static_assert(matches(&Cuda::create_stream, cudaStreamCreateWithPriority));
static_assert(matches(&Cuda::destroy_stream, cudaStreamDestroy));
static_assert(matches(&Cuda::wait_for_event, cudaStreamWaitEvent));
static_assert(matches(&Cuda::create_event, cudaEventCreateWithFlags));
static_assert(matches(&Cuda::destroy_event, cudaEventDestroy));
static_assert(matches(&Cuda::record_event, cudaEventRecord));
static_assert(matches(&Cuda::query_event, cudaEventQuery));
static_assert(matches(&Nccl::error_string, ncclGetErrorString));
static_assert(matches(&Nccl::last_error, ncclGetLastError));
static_assert(matches(&Nccl::new_id, ncclGetUniqueId));
static_assert(matches(&Nccl::connect, ncclCommInitRank));
static_assert(matches(&Nccl::destroy, ncclCommDestroy));
static_assert(matches(&Nccl::state, ncclCommGetAsyncError));
static_assert(matches(&Nccl::start_group, ncclGroupStart));
static_assert(matches(&Nccl::end_group, ncclGroupEnd));
static_assert(matches(&Nccl::allreduce, ncclAllReduce));
static_assert(matches(&Nccl::reduce_scatter, ncclReduceScatter));
static_assert(matches(&Nccl::allgather, ncclAllGather));
static_assert(matches(&Nccl::broadcast, ncclBroadcast));
static_assert(matches(&Nccl::send, ncclSend));
static_assert(matches(&Nccl::receive, ncclRecv));

}  // namespace
}  // namespace ringtrain::loaded
