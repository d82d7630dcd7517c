#pragma once

#include <array>
#include <cstddef>

/// The CUDA runtime and the NCCL that the process has already loaded, as PyTorch does. A second
/// copy of either would waste GPU memory or conflict with the first. So nothing here is compiled
/// against them: these declarations repeat a part of their ABI that is the same in CUDA 11 to 13,
/// and in NCCL from 2.13. tests/gpu_emulator/loaded_abi.cpp compares them with the headers.
namespace ringtrain::loaded {

using Handle = void*;  ///< A stream, an event or a communicator
using NcclId = std::array<char, 128>;

inline constexpr int cuda_not_ready = 600;
inline constexpr unsigned cuda_stream_non_blocking = 1;
inline constexpr unsigned cuda_event_disable_timing = 2;
inline constexpr int nccl_in_progress = 7;
/// By DType. NCCL has no int16.
inline constexpr std::array nccl_types{7, 9, 8, 2, 4, 1, 6, 0, -1};
/// By Reduction.
inline constexpr std::array nccl_operators{0, 4, 3, 2, 1};

/// The address of a function in any loaded library. Refuses if none has it.
void* find_function(const char* name);

template <class Signature>
class Function;

template <class Result, class... Arguments>
class Function<Result(Arguments...)> {
 public:
  explicit Function(const char* name)
      : name_(name), address_(reinterpret_cast<Result (*)(Arguments...)>(find_function(name))) {}

  const char* name() const { return name_; }
  Result operator()(Arguments... arguments) const { return address_(arguments...); }

 private:
  const char* name_;
  Result (*address_)(Arguments...);
};

struct Cuda {
  Function<const char*(int)> error_string{"cudaGetErrorString"};
  Function<int()> last_error{"cudaGetLastError"};
  Function<int(int)> set_device{"cudaSetDevice"};
  Function<int(void**, size_t)> allocate{"cudaMalloc"};
  Function<int(void*)> free{"cudaFree"};
  Function<int(void*, int, size_t, Handle)> set{"cudaMemsetAsync"};
  Function<int(int*, int*)> priority_range{"cudaDeviceGetStreamPriorityRange"};
  Function<int(Handle*, unsigned, int)> create_stream{"cudaStreamCreateWithPriority"};
  Function<int(Handle)> destroy_stream{"cudaStreamDestroy"};
  Function<int(Handle, Handle, unsigned)> wait_for_event{"cudaStreamWaitEvent"};
  Function<int(Handle*, unsigned)> create_event{"cudaEventCreateWithFlags"};
  Function<int(Handle)> destroy_event{"cudaEventDestroy"};
  Function<int(Handle, Handle)> record_event{"cudaEventRecord"};
  Function<int(Handle)> query_event{"cudaEventQuery"};
};

struct Nccl {
  Function<const char*(int)> error_string{"ncclGetErrorString"};
  Function<const char*(Handle)> last_error{"ncclGetLastError"};
  Function<int(NcclId*)> new_id{"ncclGetUniqueId"};
  Function<int(Handle*, int, NcclId, int)> connect{"ncclCommInitRank"};
  Function<int(Handle)> destroy{"ncclCommDestroy"};
  Function<int(Handle, int*)> state{"ncclCommGetAsyncError"};
  Function<int()> start_group{"ncclGroupStart"};
  Function<int()> end_group{"ncclGroupEnd"};
  Function<int(const void*, void*, size_t, int, int, Handle, Handle)> allreduce{"ncclAllReduce"};
  Function<int(const void*, void*, size_t, int, int, Handle, Handle)> reduce_scatter{
      "ncclReduceScatter"};
  Function<int(const void*, void*, size_t, int, Handle, Handle)> allgather{"ncclAllGather"};
  Function<int(const void*, void*, size_t, int, int, Handle, Handle)> broadcast{"ncclBroadcast"};
  Function<int(const void*, size_t, int, int, Handle, Handle)> send{"ncclSend"};
  Function<int(void*, size_t, int, int, Handle, Handle)> receive{"ncclRecv"};
};

const Cuda& cuda();
/// Loads libnccl.so.2 if the process has no NCCL yet.
const Nccl& nccl();

}  // namespace ringtrain::loaded
