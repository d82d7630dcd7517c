#pragma once

#include <optional>
#include <utility>

#include "ringtrain/backends/cuda/gpu_choice.h"
#include "ringtrain/comm/communicator.h"

namespace ringtrain {

enum class Allreduce : uint8_t {
  automatic,
  nccl,
  ring,
  mpi,
  reduce_to_one,
  recursive_doubling,
  shared_memory
};
enum class Strategy : uint8_t { mirrored, sharded };

inline std::vector<std::pair<std::string, Allreduce>> allreduce_names() {
  return {{"auto", Allreduce::automatic},
          {"nccl", Allreduce::nccl},
          {"ring", Allreduce::ring},
          {"mpi", Allreduce::mpi},
          {"reduce_to_one", Allreduce::reduce_to_one},
          {"recursive_doubling", Allreduce::recursive_doubling},
          {"shared_memory", Allreduce::shared_memory}};
}

inline std::string name_of(Allreduce allreduce) {
  return allreduce_names().at(static_cast<size_t>(allreduce)).first;
}

inline std::string name_of(Strategy strategy) {
  return strategy == Strategy::sharded ? "sharded" : "mirrored";
}

/// Whether a GPU's gradients are summed in host memory, and not by NCCL.
inline bool goes_through_host(Allreduce allreduce) {
  return allreduce == Allreduce::mpi || allreduce == Allreduce::reduce_to_one ||
         allreduce == Allreduce::recursive_doubling;
}

/// Settings for how the work is executed. A resumed run may change any of them.
struct DeviceSettings {
  DevicePreference device = DevicePreference::automatic;
  std::optional<DType> precision;
  bool allow_tf32 = false;
  double stall_timeout = default_stall_timeout;
  Allreduce allreduce = Allreduce::automatic;
  Strategy strategy = Strategy::mirrored;
  std::optional<int64_t> fusion_threshold;
  std::optional<DType> compression;  ///< The type in which gradients are sent, if not fp32

  std::string compression_name() const {
    return compression ? concat(name_of(*compression)) : "none";
  }
  DType compute_type() const { return precision.value_or(DType::fp32); }
};

}  // namespace ringtrain
