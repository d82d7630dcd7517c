#include "ringtrain/health/cluster_layout.h"

#include <map>
#include <set>

#include "ringtrain/core/environment.h"

namespace ringtrain {

ClusterLayout ClusterLayout::of(Communicator& communicator, const std::string& device,
                                const std::string& bus_id, int threads) {
  const auto gather = [&](const std::string& own) {
    return communicator.allgather(own, "describing the nodes");
  };
  const auto devices = gather(device);
  const auto bus_ids = gather(bus_id);
  const auto thread_counts = gather(std::to_string(threads));
  const auto slurm_names = gather(environment("SLURMD_NODENAME").value_or(""));
  // "SPINE.LEAF.NODE", or just "NODE".
  const auto addresses = gather(environment("SLURM_TOPOLOGY_ADDR").value_or(""));

  ClusterLayout layout{.has_gpus = !bus_ids[0].empty()};
  std::map<std::string, int> node_by_host;
  std::set<std::string> names;
  for (int rank = 0; rank < communicator.size(); ++rank) {
    const std::string& host = communicator.hosts()[rank];
    const auto [entry, is_new] = node_by_host.emplace(host, layout.nodes.size());
    if (is_new) {
      layout.nodes.push_back({.name = host});
      names.insert(slurm_names[rank]);
    }
    layout.nodes[entry->second].ranks.push_back(rank);
    layout.ranks.push_back(
        {entry->second, devices[rank], bus_ids[rank], std::stoi(thread_counts[rank])});
  }
  // An mpirun may give every rank the variables of the batch script's node.
  if (names.contains("") || names.size() < layout.nodes.size()) return layout;
  for (Node& node : layout.nodes) {
    node.name = slurm_names[node.ranks[0]];
    const std::vector<std::string> path = split(addresses[node.ranks[0]], '.');
    if (path.size() > 1 && path.back() == node.name) node.leaf_switch = path[path.size() - 2];
  }
  return layout;
}

auto ClusterLayout::peer_class(int rank) const -> PeerClass {
  if (has_gpus) return {ranks[rank].device, 0, 0};
  return {ranks[rank].device, ranks[rank].threads, node_of(rank).ranks.size()};
}

std::vector<std::string> ClusterLayout::nodes_without_peers() const {
  std::map<PeerClass, int> counts;
  for (const Node& node : nodes) ++counts[peer_class(node.ranks[0])];
  std::vector<std::string> names;
  for (const Node& node : nodes) {
    if (counts[peer_class(node.ranks[0])] == 1) names.push_back(node.name);
  }
  return names;
}

}  // namespace ringtrain
