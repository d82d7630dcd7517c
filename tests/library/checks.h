#pragma once

#include <ringtrain/mpi.h>

#include <string>

namespace library_test {

/// Draws collectives at random, and fails unless each gives the bytes that MPI's own gives.
/// `same` has the ranks of `ours`, in the same order.
void compare_with_mpi(ringtrain::Communicator& ours, MPI_Comm same, int rounds);

/// Misuses the library in the named way.
void make_mistake(ringtrain::Communicator& world, const std::string& name);

/// Throws while a Pending is alive. `name` is "caught", or says what the other ranks do while an
/// exception ends rank 1.
void throw_while_pending(ringtrain::Communicator& world, const std::string& name);

}  // namespace library_test
