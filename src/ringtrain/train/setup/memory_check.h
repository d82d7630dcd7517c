#pragma once

#include "ringtrain/train/setup/memory_estimate.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// What decides a run's memory, apart from its flags.
struct RunOutline {
  HParams hparams;
  Features features;
  bool features_are_guessed = false;           ///< The data set has yet to be generated.
  std::optional<int64_t> global_batch_size{};  ///< If the run has already begun
};

/// The memory that one rank may use.
struct MemoryLimit {
  double bytes = 0;
  std::string origin;  ///< As in "the GPU has 40.0 GiB of memory"
};

/// The GPU's memory, or an equal share of what this node's ranks may use.
MemoryLimit memory_limit_here(const DeviceInfo& device, int64_t ranks_per_node);

/// Compares the memory that a run needs with what it has, and finds flags with which it would fit.
class MemoryCheck {
 public:
  MemoryCheck(const TrainSettings& settings, const RunOutline& run, const RankLayout& layout,
              std::optional<MemoryLimit> limit);

  /// Whether the weights, gradients and optimizer state alone do. That much is no estimate.
  bool state_fits() const { return !limit_ || estimator_.state_bytes(device_) <= limit_->bytes; }
  /// Call this before allocating them, because the kernel would grant the memory and later kill the
  /// job without a message.
  void refuse_oversized_state() const;
  /// The estimate, with activations. It never throws.
  std::string report() const;

 private:
  int64_t micro_batch(int64_t micro_batches) const;
  std::vector<DeviceSettings> leaner_strategies() const;
  std::string flags_for(const DeviceSettings& device, int64_t micro_batches) const;
  std::string advice() const;

  DeviceSettings device_;
  MemoryEstimator estimator_;
  std::optional<MemoryLimit> limit_;
  bool is_rough_;
  int64_t global_batch_ = 0;
  int64_t micro_batches_ = 1;
  int64_t smallest_micro_batch_ = 1;
};

}  // namespace ringtrain
