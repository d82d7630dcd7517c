#pragma once

#include "ringtrain/core/process.h"

namespace ringtrain {

/// A warning if the ranks of a CPU job with these options of sbatch would span NUMA domains, on
/// every kind of node that the job fits. Otherwise it is empty. Slurm knows only of sockets, and a
/// socket may have several domains.
std::string numa_advice(const Arguments& options, int64_t ranks_per_node);

}  // namespace ringtrain
