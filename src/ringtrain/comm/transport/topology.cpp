#include "ringtrain/comm/transport/topology.h"

#include <algorithm>

namespace ringtrain {

Topology::Topology(const Placement& placement)
    : node(placement.nodes[placement.rank]), nodes(std::ranges::max(placement.nodes) + 1) {
  std::vector<std::vector<int>> by_node(nodes);
  for (int rank = 0; rank < placement.size(); ++rank) {
    by_node[placement.nodes[rank]].push_back(rank);
  }
  local = by_node[node];
  rails = placement.size();
  for (const std::vector<int>& ranks : by_node) {
    rails = std::min<int>(rails, std::ssize(ranks));
    max_ranks_per_node = std::max<int>(max_ranks_per_node, std::ssize(ranks));
  }
  if (placement.local_rank >= rails) return;
  for (const std::vector<int>& ranks : by_node) rail.push_back(ranks[placement.local_rank]);
}

}  // namespace ringtrain
