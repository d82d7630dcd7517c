#pragma once

#include "ringtrain/bench/scaling_plan.h"
#include "ringtrain/comm/communicator.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

struct ScalingSettings {
  std::string workload;
  ScalingRequest request;
  int64_t warmup = 3;
  std::optional<int64_t> steps;  ///< By default, as many as take about two seconds
  DeviceSettings device;
  Path output_dir;
  Path baseline;
  double tolerance = 0.1;
};

/// Times a workload on growing subsets of the job's ranks, while the other ranks are idle. Every
/// rank keeps its device and threads throughout. Only rank 0 gets the result and writes the files.
std::optional<ScalingResult> benchmark_scaling(const ScalingSettings& settings,
                                               Communicator& communicator);

}  // namespace ringtrain
