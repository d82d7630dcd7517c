#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/device/backend.h"

/// Connects the GPUs of a communicator's ranks through NCCL.
namespace ringtrain {

/// The GPU and the NCCL communicator that serve a program's own GPU buffers.
struct GpuLink {
  /// Opens the thread's current GPU, and waits for every rank.
  explicit GpuLink(Communicator& communicator);

  std::unique_ptr<Backend> backend;
  std::unique_ptr<DeviceCollectives> collectives;
};

/// Throws on every rank if two ranks have the same GPU.
void check_one_gpu_each(const DeviceInfo& info, Communicator& communicator);
/// Creates an NCCL communicator of all ranks' GPUs, and waits for every rank.
std::unique_ptr<DeviceCollectives> join_devices(Backend& backend, Communicator& communicator,
                                                bool ring_only = false);

}  // namespace ringtrain
