#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/comm/gpu_link.h"

namespace ringtrain {

/// Queues the steps of one call on a program's buffers. Host buffers go to our own collectives, and
/// GPU buffers go to NCCL. For GPU buffers the hosts still compare their calls, because NCCL would
/// hang on a mismatch.
class Dispatcher {
 public:
  /// `gpu` is null for host memory.
  Dispatcher(Communicator& communicator, GpuLink* gpu, std::string_view name);

  /// Call this for each of the program's buffers, before any other method.
  void admit(const ConstBuffer& buffer);
  /// The tensor lives at least until the call is done.
  Tensor allocate(DType dtype, int64_t elements);
  /// The copy takes place before the collectives that are queued later.
  void copy(const Tensor& from, const Tensor& to);
  /// The copy takes place after all collectives that are queued so far.
  void copy_back(const Tensor& from, const Tensor& to);

  // Offsets give each rank's block, and must stay valid until the call is done.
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
  /// If a step throws, its destructor waits for the steps that were already started.
  Pending pending_;
  Pending::Work& work_;
};

}  // namespace ringtrain
