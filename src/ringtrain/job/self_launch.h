#pragma once

#include <sys/types.h>

#include "ringtrain/core/process.h"
#include "ringtrain/job/stop_signals.h"

namespace ringtrain {

/// Starts a child in which the stop signals stay blocked, and which dies with this thread.
pid_t start_shielded_process(const Arguments& command);

/// Replaces this process by `ranks` copies of `command` on this node.
[[noreturn]] void relaunch_under_mpirun(int64_t ranks, const Arguments& command);

/// The same for a command that saves its work on a stop signal, and returns the job's exit code.
/// mpirun kills its ranks a second after it gets TERM or Ctrl-C. So this process stays, keeps those
/// signals from mpirun, and relays them to the ranks' StopSignals.
int supervise_under_mpirun(int64_t ranks, const Arguments& command, const StopSignals& signals);

}  // namespace ringtrain
