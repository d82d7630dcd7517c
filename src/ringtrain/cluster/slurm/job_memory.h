#pragma once

#include "ringtrain/cluster/slurm/batch_script.h"
#include "ringtrain/train/setup/memory_check.h"

namespace ringtrain {

/// The most memory that a rank of this job can have on its device, if the job's options, the
/// settings or sinfo tell.
std::optional<MemoryLimit> memory_limit_of(const JobRequest& job, bool on_gpus);

}  // namespace ringtrain
