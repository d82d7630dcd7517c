#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/cluster/launch/rendezvous_info.h"
#include "ringtrain/core/error.h"

/// One exchange among a job's tasks, without MPI. Plain srun cannot start MPI, and a task may start
/// it only once, which is the right of the command that runs afterwards.
///
/// Rank 0 listens on a port that follows from the job's identity, or on one of the next few if that
/// is taken. It speaks first, so the others tell it from a stranger before they send anything. The
/// tasks of a single host use a local socket, and no port.
namespace ringtrain {

struct Reply {
  ExitCode code = exit_done;  ///< If it is another, rank 0 has said why.
  std::string text;
};

/// Takes one line from every task, and gives one for every task; both by rank.
using Decision = std::function<std::vector<std::string>(std::span<const std::string> lines)>;

/// Sends `line` to rank 0, which calls `decide` once all have come, and returns this task's reply.
/// If `decide` throws, or a task is missing after `seconds` (zero for never), every task gets the
/// exit code. A task that cannot reach rank 0 fails by itself.
Reply meet(const RendezvousInfo& venue, const std::string& line, double seconds,
           const Decision& decide);

}  // namespace ringtrain
