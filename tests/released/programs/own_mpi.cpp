// A program that starts MPI itself, as docs/library.md shows it. Runs on three ranks.
#include <ringtrain/mpi.h>

#include <iostream>

#include "expect.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  auto world = ringtrain::adopt(MPI_COMM_WORLD);
  std::vector<double> values{1.0 * rank, -1.0 * rank};
  world->allreduce(values, ringtrain::Reduction::max);
  expect(world->rank() == rank && values == std::vector<double>{2, 0});
  world.reset();

  std::shared_ptr<ringtrain::Communicator> alone = ringtrain::adopt(MPI_COMM_SELF);
  expect(alone->size() == 1);
  alone.reset();

  MPI_Finalize();
  if (rank == 0) std::cout << "passed\n";
}
