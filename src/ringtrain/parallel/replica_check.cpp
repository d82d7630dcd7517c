#include "ringtrain/parallel/replica_check.h"

#include <map>

#include "ringtrain/device/transfer.h"
#include "ringtrain/io/checksum.h"
#include "ringtrain/parallel/full_sharding.h"

namespace ringtrain {
namespace {

std::string checksum_of(const Replica& replica) {
  Checksum sum;
  for (const Parameter& parameter : replica.parameters().all()) {
    const Tensor values = parameter.kept().values;
    if (replica.backend().info().host_memory) {
      sum.add(values.raw(), values.bytes());
    } else {
      sum.add(to_host<float>(replica.backend(), values).data(), values.bytes());
    }
  }
  return sum.text();
}

}  // namespace

std::optional<std::pair<int, int>> find_unequal_replicas(const Replica& replica,
                                                         Communicator& communicator,
                                                         std::string_view label) {
  const auto sharding = full_sharding_of(replica.parameters());
  if (sharding ? sharding->ranks().replicas() == nullptr : communicator.size() == 1) return {};
  const int shard = sharding ? sharding->ranks().group().rank() : 0;
  const auto sums = communicator.allgather(concat(shard, ' ', checksum_of(replica)), label);
  std::map<std::string, int> first_with_shard;
  for (int rank = 0; rank < communicator.size(); ++rank) {
    const int first = first_with_shard.try_emplace(split(sums[rank], ' ')[0], rank).first->second;
    if (sums[first] != sums[rank]) return std::pair(first, rank);
  }
  return {};
}

}  // namespace ringtrain
