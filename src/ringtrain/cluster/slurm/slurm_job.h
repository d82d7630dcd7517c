#pragma once

#include <optional>

#include "ringtrain/cluster/slurm/batch_script.h"

namespace ringtrain {

struct SlurmJob {
  /// "ID" or "ID;CLUSTER", as sbatch gives it.
  static SlurmJob of_handle(const std::string& handle);
  std::string handle() const { return cluster.empty() ? id : id + ';' + cluster; }

  std::string id;
  std::string cluster;  ///< Empty, unless sbatch chose among several
  Path script;
  Path log;
};

struct JobOutcome {
  std::string state;  ///< Slurm's state, such as COMPLETED, FAILED, CANCELLED or TIMEOUT
  int exit_code = 0;  ///< The script's exit code. It is 0 only if the job has completed.
};

/// Queues the job, and keeps its script beside its log. If the modules do not load, the command is
/// missing or Slurm would never run the job, it refuses before writing anything.
SlurmJob submit(BatchScript script);

/// Returns nothing while the job waits or runs, or while Slurm does not answer. A requeued job has
/// not ended.
std::optional<JobOutcome> outcome_of(const SlurmJob& job);
JobOutcome wait_for(const SlurmJob& job);
void cancel(const SlurmJob& job);

}  // namespace ringtrain
