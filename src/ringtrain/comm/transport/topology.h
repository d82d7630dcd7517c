#pragma once

#include <vector>

#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// How the ranks are spread over nodes, as one of them sees it.
///
/// A rail is the set of ranks that have the same local rank, one per node. Each rail moves one part
/// of the data between the nodes. All ranks of a node therefore share the work, and no byte leaves
/// a node twice.
struct Topology {
  explicit Topology(const Placement& placement);

  /// Whether every rank is on a rail.
  bool even() const { return rails == max_ranks_per_node; }

  int node = 0;
  int nodes = 1;
  int rails = 1;  ///< The smallest number of ranks on any node
  int max_ranks_per_node = 1;
  std::vector<int> local;  ///< The ranks on this node, by local rank
  std::vector<int> rail;   ///< The ranks of this rank's rail, by node; empty if it has none
};

}  // namespace ringtrain
