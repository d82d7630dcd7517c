#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ringtrain {

/// A machine, described with Vertex AI's names.
struct VertexMachine {
  struct Preference {
    std::string type;      ///< Cloud ML Engine's name, or Compute Engine's, or none
    std::string gpu_type;  ///< "t4", "a100"..., or none
    int64_t gpus = 0;
    bool tpu = false;
    bool for_ringtrain = true;
    std::optional<int64_t> tpu_devices{};  ///< On all hosts; by default, those of one
  };

  /// Refuses a type that does not fit the accelerators.
  static VertexMachine choose(const Preference& given);

  bool has_tpu() const { return accelerator.starts_with("TPU") || !tpu_topology.empty(); }

  std::string type;
  std::string accelerator;
  int64_t accelerators = 0;
  std::string tpu_topology;
};

}  // namespace ringtrain
