#pragma once

#include "ringtrain/bench/collective_kind.h"
#include "ringtrain/comm/communicator.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// Whose time counts as that of a round. The numbers are those of nccl-tests' -a.
enum class RoundTime : uint8_t { first_rank, mean, fastest, slowest };

struct CollectiveBenchmarkSettings {
  CollectiveKind kind = CollectiveKind::allreduce;
  int64_t root = 0;  ///< Of a broadcast
  int64_t min_bytes = 4;
  int64_t max_bytes = int64_t{32} << 20;
  int64_t step_factor = 2;
  std::optional<int64_t> step_bytes;  ///< In place of the factor
  int64_t iterations = 20;
  int64_t warmup = 2;
  int64_t cycles = 1;  ///< Of all sizes
  RoundTime round_time = RoundTime::slowest;
  DType dtype = DType::fp32;
  bool compare_mpi = false;
  DeviceSettings device;
};

/// The result for one message size.
struct CollectiveTiming {
  CollectiveKind kind = CollectiveKind::allreduce;
  int64_t root = 0;
  int64_t count = 0;  ///< Of a block
  DType dtype = DType::fp32;
  int ranks = 1;
  double seconds = 0;                 ///< The median
  std::optional<double> mpi_seconds;  ///< The median time of MPI_Allreduce
  int64_t wrong = 0;                  ///< Wrong elements, over all ranks and rounds

  int64_t bytes() const {
    return count * block_count(kind, ranks) * static_cast<int64_t>(size_of(dtype));
  }
  // In GB/s, as nccl-tests defines them.
  double algorithm_bandwidth() const { return static_cast<double>(bytes()) / seconds / 1e9; }
  double bus_bandwidth() const { return algorithm_bandwidth() * bus_factor(kind, ranks); }

  std::string json() const;
  // A table in nccl-tests' form.
  std::string heading() const;
  std::string row() const;
  static std::string footer(std::span<const CollectiveTiming> rows);
};

/// nccl-tests' names.
std::vector<std::pair<std::string, DType>> datatype_names();

/// Times and checks a collective by the route that training takes, and calls `report` after each
/// size.
void benchmark_collective(const CollectiveBenchmarkSettings& settings, Communicator& communicator,
                          const std::function<void(const CollectiveTiming&)>& report);

}  // namespace ringtrain
