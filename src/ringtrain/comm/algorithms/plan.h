#pragma once

#include "ringtrain/comm/algorithms/collective.h"
#include "ringtrain/comm/algorithms/schedule.h"
#include "ringtrain/comm/transport/topology.h"

namespace ringtrain {

/// Everything that one rank does in a collective. A Plan reuses its memory between collectives.
struct Plan {
  void make(const Collective& collective, const Transport& transport, const Topology& topology);

  MessageSchedule schedule;
  /// The algorithm of the schedule, if that is an all-reduce.
  std::optional<AllreduceAlgorithm> allreduce;
  /// In a shared buffer, the extents that this rank handles for its node. Otherwise the ranks'
  /// blocks, if the collective has blocks or is staged.
  std::vector<Extent> parts;
  /// The number of elements that MPI's own all-reduce sums after the schedule.
  int64_t library_elements = 0;
};

}  // namespace ringtrain
