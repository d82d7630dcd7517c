#pragma once

#include "ringtrain/models/workloads.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/train/trainer.h"

/// What `bench train` and `bench scaling` measure with.
namespace ringtrain {

/// The step that `train` runs, on a workload's random data.
class RandomTraining {
 public:
  /// `items` are the images or target tokens of a step, on all ranks together. A rank whose share
  /// exceeds the workload's batch takes it in several passes.
  RandomTraining(const Workload& workload, int64_t items, Backend& backend,
                 Communicator& communicator, const DeviceSettings& settings);

  /// The seconds that each of `count` steps takes on this rank.
  std::vector<double> time_steps(int64_t count);

  int64_t parameters() const { return replica_.parameters().count(); }
  /// On all ranks together, as the mean of the steps that were timed last.
  double items_per_step() const { return items_per_step_; }
  /// Of such a step, as the mean of the ranks.
  double flops_per_rank() const { return flops_per_item_ * items_per_step_ / ranks_; }

 private:
  Replica replica_;
  std::unique_ptr<Split> examples_;
  Trainer trainer_;
  int ranks_;
  double flops_per_item_;
  double items_per_step_ = 0;
};

/// The FLOP/s of the slowest rank on a large product of oneDNN or cuBLAS, with all ranks at work.
double measure_ceiling(const OpenDevice& device, DType compute, Communicator& communicator);

}  // namespace ringtrain
