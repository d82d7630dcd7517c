#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

struct StepBenchmarkSettings {
  std::string workload;
  int64_t warmup = 3;
  int64_t steps = 10;
  DeviceSettings device;
  Path timeline;
};

/// A step's time is that of its slowest rank.
struct StepBenchmark {
  std::string workload;
  DType precision = DType::fp32;
  std::string device;
  int ranks = 1;
  int64_t parameters = 0;
  double step_seconds = 0;  ///< The median
  double fastest_step_seconds = 0;
  double items_per_second = 0;
  double peak_rss_mib = 0;           ///< The maximum over the ranks
  double peak_gpu_mib = 0;           ///< What its tensors reserved; zero on a CPU
  double estimated_mib = 0;          ///< Of the device's memory, per rank
  double flops_per_step = 0;         ///< Of one rank
  double gemm_flops_per_second = 0;  ///< The peak GEMM rate per rank, with all ranks busy

  std::string json() const;
  std::string text() const;
};

/// Times the step that `train` runs: next batch, forward, backward, all-reduce and update.
StepBenchmark benchmark_step(const StepBenchmarkSettings& settings, Communicator& communicator);

}  // namespace ringtrain
