#include "ringtrain/parallel/replica_check.h"

#include "ringtrain/comm/texts.h"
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
  Communicator* replicas = sharding ? sharding->ranks().replicas() : &communicator;
  if (replicas == nullptr || replicas->size() == 1) return {};
  const std::string own = checksum_of(replica);
  const std::vector<std::string> first =
      split(broadcast_text(*replicas, concat(communicator.rank(), ' ', own), 0, label), ' ');
  const auto other =
      first_text(communicator, own == first[1] ? std::nullopt : std::optional(first[0]), label);
  if (!other) return {};
  return std::pair(std::stoi(other->text), other->rank);
}

}  // namespace ringtrain
