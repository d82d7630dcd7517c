#pragma once

#include "ringtrain/core/process.h"

namespace ringtrain {

/// The values of --cpus-per-task to try for a job with these options of sbatch, best first.
///
/// Slurm gives a rank one CPU, but a rank that drives a GPU also has threads for NCCL and for
/// reading data. So the first value gives each GPU four CPUs, or as many as sinfo shows for each
/// GPU on the smallest node that the job could get. There is no value if the job has no GPUs, gets
/// whole nodes, or has its CPUs chosen by its options or by the site's DefCpuPerGPU.
std::vector<int64_t> default_cpus_per_task(const Arguments& options, int64_t ranks_per_node);

}  // namespace ringtrain
