#pragma once

#include <memory>
#include <string>

#include "ringtrain/comm/transport/transport.h"
#include "ringtrain/core/version.h"

namespace ringtrain {

/// "Open MPI v4.1.4". Works before MPI has started.
std::string mpi_library_name();
LinkedLibrary linked_mpi();

/// Starts MPI, once in a process's life, and connects all of its ranks. Waits for them.
std::unique_ptr<Transport> start_mpi();

/// The ranks of a communicator that the program made, by MPI_Comm_c2f. Waits for them.
std::unique_ptr<Transport> connect_over(int fortran_handle);

/// MPI_Allreduce itself, in place on all of the job's ranks, for benchmarks to compare with. It
/// blocks, with no signature and no watchdog.
void plain_mpi_allreduce(const Tensor& values);

/// After the transport is gone. It waits for all ranks, so it is no job for a destructor, which
/// would also run when this rank fails alone.
void end_mpi();

}  // namespace ringtrain
