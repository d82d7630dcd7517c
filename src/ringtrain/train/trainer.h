#pragma once

#include "ringtrain/nn/replica.h"
#include "ringtrain/parallel/distributed_optimizer.h"
#include "ringtrain/train/input_pipeline.h"

namespace ringtrain {

/// How a step's examples are divided.
struct Batching {
  int64_t total = 0;          ///< Images or target tokens, on all ranks together
  int64_t micro_batches = 1;  ///< Per rank and step; their gradients are accumulated
  int64_t max_length = 0;     ///< Zero for no limit

  /// A resumed run gives the `total` that it began with.
  static Batching from(const HParams& hparams, int ranks, std::optional<int64_t> total = {});
};

/// Returns the sums over all ranks, and resets the running totals.
Totals gather_totals(RunningTotals& totals, Communicator& communicator, const std::string& label);

/// The data-parallel training step, for `train` and `bench train` alike.
class Trainer {
 public:
  struct Plan {
    InputPipeline::Settings input_settings(int64_t micro_batches) const;

    Batching batching;
    uint64_t seed = 0;
    int64_t steps_done = 0;
    PlanPosition position;
    std::vector<int64_t> stream_offsets{};  ///< From initial_stream_offsets() or a checkpoint
    std::optional<int64_t> epochs{};        ///< If the run ends after so many
  };

  /// From the first step on, another thread uses `examples`, and nothing else may.
  Trainer(Replica& replica, Communicator& communicator, Split& examples, const Plan& plan,
          OptimizerSettings optimizer, const DeviceSettings& device);

  /// Queues one step, and returns its count of images or target tokens. The device may still be
  /// computing the step afterwards. `timer` measures this rank's own part of it: waiting for its
  /// examples, and the forward and backward passes.
  int64_t step(Timer* timer = nullptr);
  /// That part's FLOPs in the last step, or its examples if the model counts no FLOPs.
  double last_work() const { return last_work_; }
  /// The seconds of that part in which the host waited for other ranks' shards.
  double last_wait() const { return last_wait_; }

  /// Of this rank's steps since the last call. Zero if the model does not count them.
  double take_flops() { return std::exchange(flops_, 0); }
  int64_t steps_done() const { return steps_done_; }
  PlanPosition position() const { return input_.position(); }
  /// The rest of the position, which a checkpoint needs too. All ranks call this together.
  std::vector<int64_t> gather_stream_offsets() { return input_.gather_stream_offsets(); }
  const Optimizer& optimizer() const { return optimizer_.local(); }

  /// Waits until the device has done every step.
  void synchronize();
  /// Returns the totals of the steps since the last call, summed over all ranks.
  Totals take_totals();

 private:
  Replica& replica_;
  Communicator& communicator_;
  InputPipeline input_;
  int64_t micro_batches_;
  int64_t steps_done_;
  double flops_ = 0;
  double last_work_ = 0;
  double last_wait_ = 0;
  DistributedOptimizer optimizer_;
  RunningTotals totals_;
  std::unique_ptr<Event> steps_end_;
};

}  // namespace ringtrain
