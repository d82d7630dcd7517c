#pragma once

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// The nodes of a job, and what is known of them before anything is measured.
struct ClusterLayout {
  struct Node {
    std::string name;         ///< Slurm's name for it, or else its host name
    std::string leaf_switch;  ///< Empty unless Slurm knows the topology
    std::vector<int> ranks;
  };

  struct Rank {
    int node = 0;
    std::string device;  ///< The model of the processor or the card
    std::string bus_id;  ///< A GPU's PCI address
    int threads = 0;     ///< On a CPU
  };

  /// Ranks should be equally fast if they have the same model of device. On CPUs they also need the
  /// same number of threads, and their nodes the same number of ranks.
  using PeerClass = std::tuple<std::string, int, size_t>;

  /// Every rank calls this with its own device.
  static ClusterLayout of(Communicator& communicator, const std::string& device,
                          const std::string& bus_id, int threads = 0);

  const Node& node_of(int rank) const { return nodes[ranks[rank].node]; }
  PeerClass peer_class(int rank) const;
  /// The nodes whose devices cannot be compared with those of any other node.
  std::vector<std::string> nodes_without_peers() const;

  bool has_gpus = false;
  std::vector<Node> nodes;  ///< In the order of their first ranks
  std::vector<Rank> ranks;
};

}  // namespace ringtrain
