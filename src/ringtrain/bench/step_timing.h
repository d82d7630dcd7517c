#pragma once

#include "ringtrain/models/workloads.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/train/setup/memory_estimate.h"
#include "ringtrain/train/trainer.h"

/// The timing code that `bench train` and `bench scaling` share.
namespace ringtrain {

/// What `train --dry_run` would say of that step.
MemoryEstimate estimate_memory(const Workload& workload, const RankLayout& layout,
                               const DeviceSettings& settings);

/// The step that `train` runs, on a workload's random data.
class RandomTraining {
 public:
  /// `items` are the images or target tokens of a step, on all ranks together. A rank whose share
  /// exceeds the workload's batch splits it into micro-batches.
  RandomTraining(const Workload& workload, int64_t items, Backend& backend,
                 Communicator& communicator, const DeviceSettings& settings);

  /// The seconds that each of `count` steps takes on this rank.
  std::vector<double> time_steps(int64_t count);

  int64_t parameters() const { return replica_.parameters().count(); }
  /// The items per step on all ranks together, averaged over the last call of time_steps().
  double items_per_step() const { return items_per_step_; }
  /// The FLOPs of such a step, averaged over the ranks.
  double flops_per_rank() const { return flops_per_item_ * items_per_step_ / ranks_; }

 private:
  Replica replica_;
  std::unique_ptr<Split> examples_;
  Trainer trainer_;
  int ranks_;
  double flops_per_item_;
  double items_per_step_ = 0;
};

}  // namespace ringtrain
