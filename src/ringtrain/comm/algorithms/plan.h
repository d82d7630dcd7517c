#pragma once

#include "ringtrain/comm/algorithms/collective.h"
#include "ringtrain/comm/algorithms/schedule.h"
#include "ringtrain/comm/transport/topology.h"

namespace ringtrain {

/// All that one rank does in a collective. It keeps its memory from one to the next.
struct Plan {
  void make(const Collective& collective, const Transport& transport, const Topology& topology);

  Schedule schedule;
  /// In shared memory, what this rank does for its node. Otherwise the ranks' blocks, if any.
  std::vector<Extent> parts;
  /// For MPI's own all-reduce, after the schedule.
  int64_t library_elements = 0;
};

}  // namespace ringtrain
