#pragma once

#include "ringtrain/nn/optimizer.h"
#include "ringtrain/nn/replica.h"
#include "ringtrain/parallel/exchange_memory.h"
#include "ringtrain/parallel/gradient_exchange.h"
#include "ringtrain/parallel/gradient_sum.h"

namespace ringtrain {

/// Gives every rank the weights that `root` has.
void broadcast_parameters(Communicator& communicator, const Replica& replica, int root = 0);

/// An Optimizer whose gradients are first summed over all ranks, in the way that the strategy says.
class DistributedOptimizer {
 public:
  /// On CPUs, parameters that are allocated with training_memory() are summed fastest. Every
  /// strategy but `mirrored` requires that memory, on every device.
  DistributedOptimizer(Communicator& communicator, const Replica& replica,
                       OptimizerSettings optimizer, const DeviceSettings& device = {});

  /// The first step is step 0.
  ///
  /// Call this also to retry or skip a step that an exception interrupted. If this rank had already
  /// sent gradients, every rank must do the same after the same number of buckets, or the job ends.
  /// The job also ends if the exception interrupted the update of the weights.
  void begin_step(int64_t step);
  /// To overlap communication with the step's last backward pass, call this after each of its ops.
  /// It is optional. With `hybrid_sharded`, either all ranks call it or none does.
  void send_ready_gradients();
  /// Sends every bucket that has not been sent, and updates the weights.
  void finish_step();

  /// See GradientExchange::drain().
  void drain() { sum_->drain(); }
  const Optimizer& local() const { return optimizer_; }

 private:
  /// `updating` is seen from outside finish_step() only if that has thrown.
  enum class Phase : uint8_t { collecting, updating, finished };

  void abort_if_update_was_interrupted();
  void require_open_step(std::string_view call);

  Communicator& communicator_;
  Parameters& parameters_;
  std::shared_ptr<GradientSum> sum_;
  Optimizer optimizer_;
  int64_t step_ = 0;
  Phase phase_ = Phase::collecting;
};

}  // namespace ringtrain
