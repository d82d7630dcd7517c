#pragma once

#include "ringtrain/nn/model.h"
#include "ringtrain/nn/optimizer.h"
#include "ringtrain/parallel/device_settings.h"

namespace ringtrain {

/// Where a job's ranks run.
struct RankLayout {
  int64_t ranks = 1;
  int64_t ranks_per_node = 1;
  bool on_gpus = false;
};

/// The bytes that one rank needs on its device. What a node's ranks share is divided among them.
struct MemoryEstimate {
  double state = 0;  ///< Weights, gradients and optimizer state. This part is exact.
  double activations = 0;
  double runtime = 0;  ///< The program, its libraries and its buffers for files

  double total() const { return state + activations + runtime; }
};

/// Works for any model, without its memory or its device: the activations are those that a real
/// pass allocates on a backend that computes nothing.
struct MemoryEstimator {
  double state_bytes(const DeviceSettings& settings) const;
  /// `micro_batch` counts images or target tokens.
  double activation_bytes(const DeviceSettings& settings, int64_t micro_batch) const;
  double runtime_bytes() const;
  MemoryEstimate estimate(const DeviceSettings& settings, int64_t micro_batch) const {
    return {state_bytes(settings), activation_bytes(settings, micro_batch), runtime_bytes()};
  }

  std::function<std::unique_ptr<Model>()> make_model;
  Features features;
  OptimizerSettings optimizer;
  int64_t sequence_length = 1;
  RankLayout layout;
  bool uses_files = false;  ///< Whether it loads and saves weights, which a benchmark does not
};

}  // namespace ringtrain
