#pragma once

#include <vector>

#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// How the ranks are spread over nodes, as one of them sees it.
///
/// A rail is the ranks that have one local rank, one on each node. Each rail takes a part of the
/// data between the nodes, so all of a node's ranks work and no byte leaves the node twice.
struct Topology {
  explicit Topology(const Placement& placement);

  /// Whether every rank is on a rail.
  bool even() const { return rails == max_on_a_node; }

  int node = 0;
  int nodes = 1;
  int rails = 1;  ///< The fewest ranks that a node has
  int max_on_a_node = 1;
  std::vector<int> local;  ///< The ranks on this node, by local rank
  std::vector<int> rail;   ///< By node; empty if this rank is on none
};

}  // namespace ringtrain
