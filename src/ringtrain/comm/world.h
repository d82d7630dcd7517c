#pragma once

#include <functional>

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// Runs `body` as this process's part of a job, and returns the process's exit code.
///
/// Under a launcher it starts and ends MPI; without one the job is this process alone. A
/// SharedError is printed once. Any other error is printed with its rank and host, and ends all
/// ranks. `stall_timeout` is in seconds, and zero means no limit. It also covers the start and the
/// shutdown of MPI.
///
/// Call it once, print all output inside `body`, and exit straight afterwards: the launcher may
/// kill every rank as soon as one has exited with a code other than zero.
int run_in_world(double stall_timeout, const std::function<int(Communicator&)>& body);

/// Prints the error's message, and returns the exit code that belongs to it.
ExitCode report_error(const std::exception& error);

/// For a program whose main() is not ours, such as Python. It starts MPI under a launcher, unless
/// the program has done so. Any thread may use the result, but only one at a time.
std::unique_ptr<Transport> connect_to_world(double stall_timeout);

}  // namespace ringtrain
