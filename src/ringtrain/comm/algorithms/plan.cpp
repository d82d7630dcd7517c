#include "ringtrain/comm/algorithms/plan.h"

#include <algorithm>

#include "ringtrain/comm/algorithms/choice.h"
#include "ringtrain/core/integers.h"

namespace ringtrain {
namespace {

int64_t element_bytes(const Collective& collective) {
  return static_cast<int64_t>(size_of(collective.values.dtype()));
}

Extent block_of(int rank, int ranks, const Collective& collective) {
  const int64_t each = element_bytes(collective);
  const std::span<const int64_t> offsets = collective.offsets;
  if (offsets.empty()) return EvenPieces{collective.values.elements(), each, ranks}[rank];
  return {offsets[rank] * each, (offsets[rank + 1] - offsets[rank]) * each};
}

void list_blocks(std::vector<Extent>& blocks, int ranks, const Collective& collective) {
  for (int rank = 0; rank < ranks; ++rank) blocks.push_back(block_of(rank, ranks, collective));
}

void plan_blocks(MessageSchedule& schedule, RingPosition position, Operation operation,
                 std::span<const Extent> blocks) {
  if (operation == Operation::allgather) return plan_ring_allgather(schedule, position, blocks);
  plan_ring_reduce_scatter(schedule, position, blocks);
}

void plan_sum(Plan& plan, RingPosition position, AllreduceAlgorithm algorithm, int64_t bytes,
              int64_t each) {
  plan.allreduce = algorithm;
  MessageSchedule& schedule = plan.schedule;
  switch (algorithm) {
    case AllreduceAlgorithm::reduce_to_one:
      return plan_reduce_to_one(schedule, position, bytes / each, each);
    case AllreduceAlgorithm::recursive_doubling:
      return plan_recursive_doubling(schedule, position, bytes / each, each);
    case AllreduceAlgorithm::halving_doubling:
      return plan_halving_doubling(schedule, position, bytes / each, each);
    default:
      return plan_ring_allreduce(schedule, position, bytes / each, each);
  }
}

/// The part of an all-reduce that this rank sums for its node, if there is one.
std::optional<Extent> part_of_sum(const Collective& collective, int local_rank,
                                  const Topology& topology) {
  const auto bytes = static_cast<int64_t>(collective.values.bytes());
  if (collective.copies.first == nullptr) {
    if (local_rank > 0 && topology.nodes > 1) return std::nullopt;
    return Extent{0, bytes};
  }
  if (topology.rail.empty()) return std::nullopt;
  const int64_t bytes_per_rail = round_up(divide_up(bytes, topology.rails), cache_line_bytes);
  const int64_t offset = std::min(local_rank * bytes_per_rail, bytes);
  return Extent{offset, std::min(bytes_per_rail, bytes - offset)};
}

// Plans an ordinary schedule with nodes in place of ranks, and then maps each node to its rank on
// this rank's rail.
void plan_on_rail(Plan& plan, const Collective& collective, const Placement& placement,
                  const Topology& topology) {
  const RingPosition position{topology.node, topology.nodes};
  const Operation operation = collective.signature.terms.operation;
  int64_t offset = 0;
  if (has_blocks(operation)) {
    for (const int rank : topology.rail) {
      plan.parts.push_back(block_of(rank, placement.size(), collective));
    }
    if (topology.nodes > 1) plan_blocks(plan.schedule, position, operation, plan.parts);
  } else if (const auto part = part_of_sum(collective, placement.local_rank, topology)) {
    plan.parts.push_back(*part);
    offset = part->offset;
    if (topology.nodes > 1) {
      const AllreduceAlgorithm algorithm =
          collective.between_nodes == AllreduceAlgorithm::automatic
              ? choose_by_messages(static_cast<int64_t>(collective.values.bytes()), topology.nodes)
              : collective.between_nodes;
      plan_sum(plan, position, algorithm, part->bytes, element_bytes(collective));
    }
  }
  for (auto* messages : {&plan.schedule.sends, &plan.schedule.receives}) {
    for (MessageSchedule::Message& message : *messages) {
      message.peer = topology.rail[message.peer];
      message.extent.offset += offset;
    }
  }
}

}  // namespace

void Plan::make(const Collective& collective, const Transport& transport,
                const Topology& topology) {
  schedule.sends.clear();
  schedule.receives.clear();
  allreduce.reset();
  parts.clear();
  library_elements = 0;

  const Signature::Terms& terms = collective.signature.terms;
  const RingPosition position{transport.placement().rank, transport.placement().size()};
  const auto bytes = static_cast<int64_t>(collective.values.bytes());
  if (terms.operation == Operation::broadcast) {
    plan_broadcast(schedule, position, terms.root, bytes);
  } else if (terms.operation == Operation::alltoall) {
    plan_alltoall(schedule, position, collective.offsets, collective.results->offsets,
                  element_bytes(collective));
  } else if (!has_algorithms(terms.operation)) {
    plan_barrier(schedule, position);
  } else if (collective.staged) {
    list_blocks(parts, position.ranks, collective);
  } else if (terms.algorithm == AllreduceAlgorithm::shared_memory) {
    plan_on_rail(*this, collective, transport.placement(), topology);
  } else if (has_blocks(terms.operation) && terms.algorithm == AllreduceAlgorithm::ring) {
    list_blocks(parts, position.ranks, collective);
    if (terms.operation == Operation::allgather && prefers_bruck(bytes, position.ranks)) {
      plan_bruck_allgather(schedule, position, parts);
    } else {
      plan_blocks(schedule, position, terms.operation, parts);
    }
  } else if (terms.algorithm == AllreduceAlgorithm::mpi && transport.has_allreduce()) {
    // MPI's behaviour is undefined if the counts differ. The barrier first checks all signatures.
    plan_barrier(schedule, position);
    library_elements = terms.elements;
  } else {
    plan_sum(*this, position, terms.algorithm, bytes, element_bytes(collective));
  }
}

}  // namespace ringtrain
