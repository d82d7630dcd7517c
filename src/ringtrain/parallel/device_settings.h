#pragma once

#include <array>
#include <optional>
#include <utility>

#include "ringtrain/backends/cuda/gpu_choice.h"
#include "ringtrain/comm/communicator.h"

namespace ringtrain {

enum class Strategy : uint8_t { mirrored, sharded, fully_sharded, hybrid_sharded };

/// In the enum's order, as flags and files spell them.
inline constexpr std::array strategy_names{"mirrored", "sharded", "fully_sharded",
                                           "hybrid_sharded"};
inline std::string name_of(Strategy strategy) {
  return strategy_names[static_cast<size_t>(strategy)];
}

/// Whether a rank keeps only a shard of the weights and gradients (ZeRO-3).
inline bool shards_weights(Strategy strategy) {
  return strategy == Strategy::fully_sharded || strategy == Strategy::hybrid_sharded;
}

/// Whether a GPU's gradients are summed in host memory, and not by NCCL.
inline bool goes_through_host(AllreduceAlgorithm allreduce) {
  return allreduce == AllreduceAlgorithm::mpi || allreduce == AllreduceAlgorithm::reduce_to_one ||
         allreduce == AllreduceAlgorithm::recursive_doubling ||
         allreduce == AllreduceAlgorithm::halving_doubling;
}

/// Settings for how the work is executed. A resumed run may change any of them.
struct DeviceSettings {
  DevicePreference device = DevicePreference::automatic;
  std::optional<DType> precision;
  bool allow_tf32 = false;
  double stall_timeout = default_stall_timeout;
  AllreduceAlgorithm allreduce = AllreduceAlgorithm::automatic;
  Strategy strategy = Strategy::mirrored;
  std::optional<int64_t> fusion_threshold;
  std::optional<DType> compression;  ///< The type in which gradients are sent, if not fp32

  bool recompute = false;  ///< See Replica::recompute_blocks()
  /// For `hybrid_sharded`: how many consecutive ranks share one copy, if not those of a node.
  std::optional<int64_t> shard_group_size{};

  std::string compression_name() const {
    return compression ? concat(name_of(*compression)) : "none";
  }
  DType compute_type() const { return precision.value_or(DType::fp32); }
};

}  // namespace ringtrain
