#pragma once

#include <functional>

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// Runs `body` as a job of `ranks` threads of this process, with no MPI; rank 0 is the calling
/// thread. The first error on any rank ends the others at their next wait, and is rethrown.
void run_on_threads(int ranks, const std::function<void(Communicator&)>& body);

/// The transport of a job that is this process alone. An abort ends the process.
std::unique_ptr<Transport> make_lone_transport();

/// What one rank has sent, apart from control messages.
struct Traffic {
  int64_t messages = 0;
  int64_t bytes = 0;
};

/// The nodes that a job of threads simulates.
struct SimulatedCluster {
  std::vector<int> nodes;              ///< Each rank's node, counted from 0
  size_t max_shared_bytes = SIZE_MAX;  ///< The largest shared allocation that succeeds
  std::vector<std::string> hosts;      ///< By node. Without them, all nodes have this host's name.
  std::span<Traffic> traffic;          ///< If it is not empty, each rank counts in its own entry.
};

void run_on_threads(const SimulatedCluster& cluster,
                    const std::function<void(Communicator&)>& body);

}  // namespace ringtrain
