#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/device/backend.h"

namespace ringtrain {

enum class DevicePreference : uint8_t { automatic, cpu, cuda };
using DeviceWish = DevicePreference;  ///< Its name in the first release

struct GpuChoice {
  std::unique_ptr<Backend> backend;  ///< Null means the CPU
  /// Why, in words that follow "because": "CUDA_VISIBLE_DEVICES=-1 hides every GPU".
  std::string reason;
  std::vector<std::string> warnings;
};

/// Opens this rank's GPU among the visible ones. If it cannot, it refuses with the cause and the
/// fix, unless the preference is automatic and the job was given no GPUs.
GpuChoice choose_gpu(DevicePreference preference, int local_rank, int local_size,
                     const BackendOptions& options);

/// The GPU that the program chose with cudaSetDevice. Refuses as choose_gpu() does.
std::unique_ptr<Backend> open_current_gpu(const BackendOptions& options);

struct RankDevice {
  std::string host;
  std::string uuid;  ///< DeviceInfo::uuid
  std::string bus_id;
};

/// Takes every rank's device, in rank order. Refuses two ranks on one GPU, and names both.
void refuse_shared_gpus(std::span<const RankDevice> ranks);
/// The same for two ranks on MIG slices of one card, which NCCL takes for one GPU.
void refuse_shared_cards(std::span<const RankDevice> ranks);

}  // namespace ringtrain
