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
/// The flat gradient buffer is cut into buckets. Each starts to be summed as soon as it and all
/// before it are complete, so ranks need no negotiation to agree on the order.
///
/// `mirrored` gives every rank every sum, and all make the same update. `sharded` cuts each bucket
/// into one block for each rank, which gets that block's sum, updates its weights and sends them
/// on.
class DistributedOptimizer {
 public:
  /// Parameters in training_memory() are summed fastest on CPUs, and `sharded` needs that.
  DistributedOptimizer(Communicator& communicator, const Replica& replica,
                       OptimizerSettings optimizer, const DeviceSettings& device = {});

  /// The first step is step 0.
  void begin_step(int64_t step);
  /// To overlap the sums with the step's last backward pass, call this after each of its ops.
  void send_ready_gradients();
  /// Sends what is left, and updates the weights.
  void finish_step();

  /// See GradientExchange::drain().
  void drain() { exchange_->drain(); }
  const Optimizer& local() const { return optimizer_; }

 private:
  struct Bucket {
    FlatRange range;
    /// Those that it waits for, beside the earlier buckets'.
    std::vector<Parameter*> parameters;
  };

  std::vector<Bucket> cut_into_buckets(const DeviceSettings& device) const;
  std::vector<FlatRange> own_ranges() const;
  void send_next_bucket();
  void widen_sums();
  void update_own_blocks();

  Backend& backend_;
  Communicator& communicator_;
  Parameters& parameters_;
  int shards_;
  std::vector<Bucket> buckets_;
  Optimizer optimizer_;
  /// The gradients as they travel, unless that is as they are.
  Tensor compressed_;
  std::unique_ptr<GradientExchange> exchange_;
  int64_t step_ = 0;
  size_t next_bucket_ = 0;
};

}  // namespace ringtrain
