#pragma once

#include "ringtrain/core/process.h"
#include "ringtrain/job/stop_signals.h"

namespace ringtrain {

/// Replaces this process by `ranks` copies of `command` on this node.
[[noreturn]] void relaunch_under_mpirun(int64_t ranks, const Arguments& command);

/// The same for a command that saves its work on a stop signal, and returns the job's exit code.
/// mpirun kills its ranks a second after it gets TERM or Ctrl-C. So this process stays, keeps those
/// signals from mpirun, and relays them to the ranks' StopSignals.
int supervise_under_mpirun(int64_t ranks, const Arguments& command, const StopSignals& signals);

}  // namespace ringtrain
