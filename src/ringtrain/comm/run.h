#pragma once

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// Runs `body` as this process's rank of a job, and returns the exit code for main(). It starts and
/// ends MPI. Without a launcher, the job consists of this process only. An exception that leaves
/// `body` on any rank is printed with its rank and host, and ends all ranks. Call this once.
int run(const std::function<void(Communicator& world)>& body);

/// Internal: implements adopt() in <ringtrain/mpi.h>.
std::shared_ptr<Communicator> adopt_fortran_handle(int handle);

}  // namespace ringtrain
