#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

struct AllreduceBenchmarkSettings {
  int64_t min_bytes = 4;
  int64_t max_bytes = int64_t{32} << 20;
  int64_t step_factor = 2;
  std::optional<int64_t> step_bytes;  ///< In place of the factor
  int64_t iterations = 20;
  int64_t warmup = 2;
  DType dtype = DType::fp32;
  bool compare_mpi = false;
  DeviceSettings device;
};

/// The result for one message size. A round's time is that of its slowest rank.
struct AllreduceTiming {
  int64_t count = 0;
  DType dtype = DType::fp32;
  int ranks = 1;
  double seconds = 0;                 ///< The median
  std::optional<double> mpi_seconds;  ///< The median time of MPI_Allreduce
  int64_t wrong = 0;                  ///< Wrong elements, over all ranks and rounds

  int64_t bytes() const { return count * static_cast<int64_t>(size_of(dtype)); }
  // In GB/s, as nccl-tests defines them.
  double algorithm_bandwidth() const { return static_cast<double>(bytes()) / seconds / 1e9; }
  double bus_bandwidth() const { return algorithm_bandwidth() * 2 * (ranks - 1) / ranks; }

  std::string json() const;
  // A table in nccl-tests' form.
  std::string heading() const;
  std::string row() const;
  static std::string footer(std::span<const AllreduceTiming> rows);
};

/// nccl-tests' names.
std::vector<std::pair<std::string, DType>> datatype_names();

/// Times and checks all-reduces as training does them, and calls `report` after each size.
void benchmark_allreduce(const AllreduceBenchmarkSettings& settings, Communicator& communicator,
                         const std::function<void(const AllreduceTiming&)>& report);

}  // namespace ringtrain
