#pragma once

#include "ringtrain/nn/optimizer.h"
#include "ringtrain/nn/replica.h"
#include "ringtrain/parallel/exchange_memory.h"
#include "ringtrain/parallel/gradient_exchange.h"

namespace ringtrain {

/// Gives every rank the weights that `root` has.
void broadcast_parameters(Communicator& communicator, const Replica& replica, int root = 0);

/// An Optimizer whose gradients are first summed over all ranks.
///
/// The flat gradient buffer is divided into buckets. The all-reduce of a bucket starts as soon as
/// it and all earlier buckets are complete, so the ranks agree on the order without negotiating.
///
/// With `mirrored`, every rank gets all sums and makes the same update. With `sharded` (ZeRO-1),
/// each bucket is divided into one block per rank. A rank gets the sum of its block, updates those
/// weights, and sends them to the other ranks.
class DistributedOptimizer {
 public:
  /// On CPUs, parameters that are allocated with training_memory() are summed fastest. `sharded`
  /// requires that memory on every device.
  DistributedOptimizer(Communicator& communicator, const Replica& replica,
                       OptimizerSettings optimizer, const DeviceSettings& device = {});

  /// The first step is step 0.
  ///
  /// Call this also to retry or skip a step that an exception interrupted. If this rank had already
  /// sent gradients, every rank must do the same after the same number of buckets, or the job ends.
  /// The job also ends if the exception interrupted the update of the weights.
  void begin_step(int64_t step);
  /// To overlap communication with the step's last backward pass, call this after each of its ops.
  /// It is optional.
  void send_ready_gradients();
  /// Sends every bucket that has not been sent, and updates the weights.
  void finish_step();

  /// See GradientExchange::drain().
  void drain() { exchange_->drain(); }
  const Optimizer& local() const { return optimizer_; }

 private:
  /// `updating` is seen from outside finish_step() only if that has thrown.
  enum class Phase : uint8_t { collecting, updating, finished };

  struct Bucket {
    FlatRange range;
    /// The parameters that it waits for, in addition to those of earlier buckets.
    std::vector<Parameter*> parameters;
  };

  std::vector<Bucket> cut_into_buckets(const DeviceSettings& device) const;
  std::vector<FlatRange> own_ranges() const;
  void abandon_step();
  void abort_if_update_was_interrupted();
  void require_open_step(std::string_view call);
  void send_next_bucket();
  void decompress_sums();
  void update_own_blocks();

  Backend& backend_;
  Communicator& communicator_;
  Parameters& parameters_;
  int shards_;
  std::vector<Bucket> buckets_;
  Optimizer optimizer_;
  /// The gradients in the type in which they are sent. Absent without compression.
  Tensor compressed_;
  std::unique_ptr<GradientExchange> exchange_;
  int64_t step_ = 0;
  size_t buckets_sent_ = 0;
  Phase phase_ = Phase::collecting;
};

}  // namespace ringtrain
