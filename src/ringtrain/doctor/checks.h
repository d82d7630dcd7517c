#pragma once

#include "ringtrain/backends/cuda/gpu_survey.h"
#include "ringtrain/doctor/findings.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/train/setup/settings.h"

/// Each check returns this rank's findings. Every rank calls those that take a Communicator.
namespace ringtrain {

int64_t node_count(const Communicator& communicator);
/// Takes one text per rank, and returns those of the ranks on this node.
std::vector<std::string> on_this_node(const Communicator& communicator,
                                      std::span<const std::string> by_rank);

// job.cpp
Findings check_launcher(const Communicator& communicator);
Findings check_cores(Communicator& communicator);
/// For ranks that compute on the CPU.
Findings check_numa(Communicator& communicator);

// software.cpp
Findings check_modules();
Findings check_host_libraries(Communicator& communicator);

// gpus.cpp
Findings check_gpu_libraries(const GpuSurvey& survey);
Findings check_driver(const GpuSurvey& survey);
Findings check_gpus(const GpuSurvey& survey, Communicator& communicator);

// network.cpp
Findings check_network(int64_t nodes, bool uses_nccl);

// storage.cpp
Findings check_storage(const Path& output_dir, Communicator& communicator);
Findings check_free_disk(const Path& output_dir, double min_bytes);

// ops.cpp
Findings check_ops(Backend& backend, const DeviceSettings& settings);

// allreduce.cpp
struct AllreduceCheck {
  Finding finding;
  double bus_bandwidth = 0;  ///< Bytes per second, as nccl-tests count them
};
AllreduceCheck check_allreduce(Backend& backend, Allreduce allreduce, Communicator& communicator);

// performance.cpp
Findings check_memory(double min_bytes);
Findings check_bandwidth(double bus_bandwidth, double min_bandwidth);
/// Finds the ranks whose device or link is far behind the others'.
Findings check_peers(const OpenDevice& device, const DeviceSettings& settings,
                     Communicator& communicator);

}  // namespace ringtrain
