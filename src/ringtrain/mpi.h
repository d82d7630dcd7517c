#pragma once

/// Public: collectives for a program that starts MPI itself, and so links to it.

#include <mpi.h>

#include "ringtrain/collectives.h"

namespace ringtrain {

/// Returns a Communicator for `ranks`. All of them must call this together, and later destroy the
/// result together. It uses duplicates of `ranks`, so its messages never match the program's own.
inline std::shared_ptr<Communicator> adopt(MPI_Comm ranks) {
  return adopt_fortran_handle(static_cast<int>(MPI_Comm_c2f(ranks)));
}

}  // namespace ringtrain
