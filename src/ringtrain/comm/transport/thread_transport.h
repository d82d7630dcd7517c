#pragma once

#include <functional>

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// Runs `body` as a job of `ranks` threads of this process, with no MPI; rank 0 is the calling
/// thread. The first error on any rank ends the others at their next wait, and is rethrown.
void run_on_threads(int ranks, const std::function<void(Communicator&)>& body);

/// The machines that a job of threads pretends to run on.
struct PretendCluster {
  std::vector<int> nodes;              ///< By rank, counted from 0
  size_t max_shared_bytes = SIZE_MAX;  ///< That a rank may ask for at once
};

void run_on_threads(const PretendCluster& cluster, const std::function<void(Communicator&)>& body);

}  // namespace ringtrain
