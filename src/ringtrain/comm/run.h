#pragma once

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// Runs `body` as this process's rank of a job, and gives the exit code for main() to return.
/// It starts and ends MPI; without a launcher the job is this process alone. An exception on any
/// rank is printed with its rank and host, and ends all of them. Call it once.
int run(const std::function<void(Communicator& world)>& body);

/// For adopt(), in <ringtrain/mpi.h>.
std::shared_ptr<Communicator> adopt_fortran_handle(int handle);

}  // namespace ringtrain
