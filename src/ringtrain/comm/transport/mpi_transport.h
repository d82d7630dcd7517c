#pragma once

#include <memory>
#include <string>

#include "ringtrain/comm/transport/transport.h"
#include "ringtrain/core/version.h"

namespace ringtrain {

/// For example "Open MPI v4.1.4". This works before MPI has started.
std::string mpi_library_name();
LinkedLibrary linked_mpi();

/// Starts MPI, connects all ranks and waits for them. A process can do this only once.
std::unique_ptr<Transport> start_mpi();

/// Connects the ranks of a program's own communicator, given by MPI_Comm_c2f, and waits for them.
std::unique_ptr<Transport> connect_over(int fortran_handle);

/// The same for a transport that any thread may call. It starts MPI unless the program has done so.
/// Without a handle it connects all ranks.
std::unique_ptr<Transport> connect_for_threads(std::optional<int> fortran_handle);

/// A program that starts MPI itself may end it before our destructors run.
bool mpi_is_running();

/// Calls MPI_Allreduce in place on all ranks of the job, as a baseline for benchmarks. It blocks,
/// and has no signature check and no watchdog.
void plain_mpi_allreduce(const Tensor& values);

/// Call this after the transport is destroyed. It waits for all ranks, so it cannot be in a
/// destructor, which would also run when only this rank fails.
void end_mpi();

}  // namespace ringtrain
