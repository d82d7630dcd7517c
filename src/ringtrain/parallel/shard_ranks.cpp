#include "ringtrain/parallel/shard_ranks.h"

#include <algorithm>

namespace ringtrain {

void refuse_unused_group_size(const DeviceSettings& settings) {
  if (settings.strategy == Strategy::hybrid_sharded || !settings.shard_group_size) return;
  refuse(
      "--shard_group_size has no effect without --strategy=hybrid_sharded. Add that, or leave it "
      "out.");
}

int64_t shard_group_size(const DeviceSettings& settings, int64_t ranks, int64_t ranks_per_node) {
  refuse_unused_group_size(settings);
  if (settings.strategy != Strategy::hybrid_sharded) return ranks;
  if (!settings.shard_group_size) return ranks_per_node;
  const int64_t size = *settings.shard_group_size;
  if (size < 1 || ranks % size != 0) {
    refuse("--shard_group_size is ", size, ", but the job has ", counted(ranks, "rank"),
           ". Give a size that divides them.");
  }
  return size;
}

ShardRanks::ShardRanks(Communicator& world, const DeviceSettings& settings) : world_(world) {
  if (settings.strategy != Strategy::hybrid_sharded) return;
  const std::vector<std::string>& hosts = world.hosts();
  const std::string& host = hosts[world.rank()];
  int64_t size = 0;
  world.together("grouping the ranks", [&] {
    size = shard_group_size(settings, world.size(), std::ranges::count(hosts, host));
    if (settings.shard_group_size || size == std::ranges::count(hosts, hosts[0])) return;
    refuse("hybrid_sharded needs as many ranks on each node, but ", host, " has ", size, " and ",
           hosts[0], " has ", std::ranges::count(hosts, hosts[0]),
           ". Even them out, or give --shard_group_size.");
  });
  if (size == world.size()) return;
  const int64_t first_on_node = std::ranges::find(hosts, host) - hosts.begin();
  group_ = world.split(
      static_cast<int>(settings.shard_group_size ? world.rank() / size : first_on_node));
  replicas_ = world.split(group_->rank());
}

}  // namespace ringtrain
