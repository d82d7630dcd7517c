// Uses only the public headers. Takes "compare ROUNDS", "adopt", "throw SCENARIO", or the name of a
// mistake.
#include <iostream>

#include "library/array.h"
#include "library/checks.h"

namespace library_test {
namespace {

constexpr int rounds_in_a_group = 14;

void compare_in_groups(ringtrain::Communicator& world) {
  const int group = world.rank() == 2 ? -1 : world.rank() % 2;
  MPI_Comm same = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, group < 0 ? MPI_UNDEFINED : group, world.rank(), &same);
  const auto part = world.split(group);
  ringtrain::require((part == nullptr) == (group < 0), "split() left out the wrong ranks");
  if (!part) return;
  compare_with_mpi(*part, same, rounds_in_a_group);
  MPI_Comm_free(&same);
}

// The ranks in reverse, with a message of the program's own in flight. `ours` outlives MPI.
void adopt_own_communicator() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  int own = 0;
  MPI_Request waiting = MPI_REQUEST_NULL;
  MPI_Irecv(&own, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &waiting);

  compare_with_mpi(*ringtrain::adopt(reversed), reversed, rounds_in_a_group);
  const auto ours = ringtrain::adopt(reversed);
  ours->barrier();
  const int message = 7;
  MPI_Send(&message, 1, MPI_INT, ours->rank(), 0, reversed);
  MPI_Wait(&waiting, MPI_STATUS_IGNORE);
  std::cout << ringtrain::concat(rank, " is ", ours->rank(), " and got ", own, '\n') << std::flush;
  MPI_Finalize();
}

}  // namespace
}  // namespace library_test

int main(int argc, char** argv) {
  using namespace library_test;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "adopt") {
    adopt_own_communicator();
    return 0;
  }
  return ringtrain::run([&](ringtrain::Communicator& world) {
    choose_device(world.local_rank());
    if (arguments[0] == "throw") return throw_while_pending(world, arguments.at(1));
    if (arguments[0] != "compare") return make_mistake(world, arguments[0]);
    compare_with_mpi(world, MPI_COMM_WORLD, std::stoi(arguments.at(1)));
    compare_in_groups(world);
  });
}
