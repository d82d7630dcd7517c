#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/device/backend.h"

namespace ringtrain {

/// Moves a device's memory between ranks without summing it, by the route that gradients take:
/// NCCL between GPUs, and MPI between CPUs. Each call returns when this rank's part is complete.
class DirectExchange {
 public:
  /// Waits for every rank.
  DirectExchange(Backend& backend, Communicator& communicator);

  /// See Communicator::sendrecv().
  void sendrecv(const Tensor& values, int to, const Tensor& results, int from,
                std::string_view label);
  void broadcast(const Tensor& values, int root, std::string_view label);
  /// Both tensors consist of one equal block for each rank.
  void alltoall(const Tensor& values, const Tensor& results, std::string_view label);

 private:
  void wait_for_gpu(std::string_view label);

  Backend& backend_;
  Communicator& communicator_;
  std::unique_ptr<Event> done_;
  std::unique_ptr<DeviceCollectives> nccl_;  ///< Null on a CPU
};

}  // namespace ringtrain
