#pragma once

#include "ringtrain/parallel/device_settings.h"

namespace ringtrain {

void refuse_unused_group_size(const DeviceSettings& settings);

/// How many ranks share one copy of the model. Refuses a group size that does not divide the ranks.
int64_t shard_group_size(const DeviceSettings& settings, int64_t ranks, int64_t ranks_per_node);

/// The ranks that this one shares a copy of the model with, and those that have the same shard.
class ShardRanks {
 public:
  /// Waits for every rank.
  ShardRanks(Communicator& world, const DeviceSettings& settings);

  Communicator& group() const { return group_ ? *group_ : world_; }
  /// Null if the job has only one copy.
  Communicator* replicas() const { return replicas_.get(); }

 private:
  Communicator& world_;
  std::unique_ptr<Communicator> group_;
  std::unique_ptr<Communicator> replicas_;
};

}  // namespace ringtrain
