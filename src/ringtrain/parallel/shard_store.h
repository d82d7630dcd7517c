#pragma once

#include <optional>

#include "ringtrain/parallel/gradient_exchange.h"
#include "ringtrain/parallel/shard_layout.h"
#include "ringtrain/parallel/shard_ranks.h"

namespace ringtrain {

/// A rank's shards, and the collectives that move a unit between them and the buffers that ops use.
/// A unit is a block, or `outside_blocks` for the root. FullSharding decides when each one moves.
class ShardStore {
 public:
  /// Gives the parameters their tensors. Waits for every rank.
  ShardStore(Backend& backend, const ShardRanks& ranks, const DeviceSettings& settings,
             const ShardLayout& layout, DType compute);

  const Sharding::Shards& shards() const { return shards_; }

  /// Starts the all-gather of the unit's weights, unless they are still in place.
  void gather(int unit, const std::string& label);
  void forget_gathered() { gathered_ = {}; }

  /// The unit's next gradients overwrite what the buffer holds, which is another block's.
  void begin_gradients(int unit);
  /// Starts the reduce-scatter of the unit's gradients. If they complete the step's sum, that then
  /// goes on to be summed over the replicas.
  void reduce(int unit, bool completes_sum, const std::string& label);
  /// Ops that are queued after this call see the gathered weights and the reduced gradients.
  void hand_over();

  void forget_sums();
  /// Makes shards().gradients the sums over all ranks and passes.
  void complete_sums(const std::string& label);

  void poll();
  /// How long the host has been blocked in these calls so far.
  double waited_seconds() const { return waited_seconds_; }
  /// Among the ranks of one copy, and among the replicas, of which there may be none.
  GradientExchange& group() const { return *group_; }
  GradientExchange* replicas() const { return replicas_.get(); }

 private:
  struct Flat {
    FlatParameter layout;
    Tensor shard;
    Tensor gathered;
    Tensor rounded;  ///< Only if the gathered weights are trained, and not in the compute type
    // These are absent if it is frozen, and the last two also without compression.
    Tensor gradients;
    Tensor sum;
    Tensor compressed_gradients;
    Tensor compressed_sum;
    bool has_sum = false;
    bool is_complete = false;
  };
  struct Reduction {
    Flat* flat;
    bool completes_sum;
    std::string label;
  };

  std::vector<Flat>& flats_of(int unit) { return units_[unit + 1]; }
  Tensor own_block(const Tensor& whole) const;
  void bind_parameters(const Flat& flat, int unit, int64_t shard_offset) const;
  void send_to_replicas(Flat& flat, const std::string& label);

  Backend& backend_;
  Communicator& communicator_;
  Sharding::Shards shards_;
  std::vector<std::vector<Flat>> units_;
  /// What the root's place holds, and the places of the even and the odd blocks.
  std::array<std::optional<int>, 3> gathered_;
  std::vector<const Flat*> to_round_;
  std::vector<Reduction> reducing_;
  double waited_seconds_ = 0;
  std::unique_ptr<GradientExchange> group_;
  std::unique_ptr<GradientExchange> replicas_;
};

}  // namespace ringtrain
