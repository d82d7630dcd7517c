#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/device/backend.h"

namespace ringtrain {

/// A communicator's way to the GPUs of its ranks.
struct GpuLink {
  /// Opens the thread's current GPU. Waits for every rank.
  explicit GpuLink(Communicator& communicator);

  std::unique_ptr<Backend> backend;
  std::unique_ptr<DeviceCollectives> collectives;
};

/// Refuses, on every rank, if two have the same GPU.
void check_one_gpu_each(const DeviceInfo& info, Communicator& communicator);
/// Joins every rank's GPU through NCCL.
std::unique_ptr<DeviceCollectives> join_devices(Backend& backend, Communicator& communicator,
                                                bool ring_only = false);

/// Queues the steps of one call on a program's buffers: for our own collectives if those lie in
/// host memory, and for NCCL if on a GPU. There the hosts still compare what each rank was asked,
/// since NCCL would hang on a difference.
class Dispatcher {
 public:
  /// `gpu` is null for host memory.
  Dispatcher(Communicator& communicator, GpuLink* gpu, std::string_view name);

  /// Call this for each of the program's buffers, before the rest.
  void admit(const ConstBuffer& buffer);
  /// Lasts at least until the call is done.
  Tensor allocate(DType dtype, int64_t elements);
  /// Before the collectives that follow.
  void copy(const Tensor& from, const Tensor& to);
  /// After all collectives so far.
  void copy_back(const Tensor& from, const Tensor& to);

  // Offsets are by rank, and must last until the call is done.
  void allreduce(const Tensor& values, Reduction reduction);
  void reduce_scatter(const Tensor& values, Reduction reduction, Portion own);
  void allgather(const Tensor& values, std::span<const int64_t> offsets);
  void broadcast(const Tensor& values, int root);
  void alltoall(const Tensor& values, std::span<const int64_t> offsets, const Blocks& results);

  Pending finish();

 private:
  void compare_on_hosts(const std::string& call);
  void complete_average(const Tensor& sums, Reduction reduction);

  Communicator& communicator_;
  GpuLink* gpu_;
  std::unique_ptr<Pending::Work> work_;
};

}  // namespace ringtrain
