// Times MPI_Allreduce for benchmarks/allreduce. With any argument, it does not work in place.
#include <mpi.h>

#include "allreduce_timing.h"

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  TimedLibrary mpi{};
  MPI_Comm_rank(MPI_COMM_WORLD, &mpi.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &mpi.ranks);
  const bool in_place = count == 1;
  std::vector<float> separate(4 << 20);
  mpi.sum = [&](std::span<float> values) {
    float* result = in_place ? values.data() : separate.data();
    MPI_Allreduce(in_place ? MPI_IN_PLACE : values.data(), result, static_cast<int>(values.size()),
                  MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    return result;
  };
  mpi.keep_maxima = [](std::span<double> values) {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_MAX,
                  MPI_COMM_WORLD);
  };
  mpi.barrier = [] { MPI_Barrier(MPI_COMM_WORLD); };
  mpi.run();
  MPI_Finalize();
}
