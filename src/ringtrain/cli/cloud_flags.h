#pragma once

#include "ringtrain/cli/job_flags.h"
#include "ringtrain/cluster/vertex/vertex_job.h"

namespace ringtrain {

/// The flags that send a job to Vertex AI instead of Slurm.
class CloudFlags {
 public:
  CloudFlags(Flags& flags, const JobFlags& job_flags);
  CloudFlags(const CloudFlags&) = delete;
  CloudFlags& operator=(const CloudFlags&) = delete;
  ~CloudFlags() = default;

  // For use once the flags are parsed.
  /// Refuses a machine type without --cloud_mlengine.
  bool is_wanted() const;
  /// The flags for `train` that ask for the same TPU, if any.
  Arguments tpu_flags() const;
  /// Takes the words after `train`.
  VertexJob training_job(const Arguments& train_arguments) const;
  VertexJob command_job(const Arguments& command, const Path& output_dir) const;

 private:
  VertexJob job(int64_t gpus, bool for_ringtrain) const;

  const JobFlags& job_flags_;
  bool wanted_ = false;
  bool tpu_ = false;
  std::optional<int64_t> tpu_devices_;
  std::string machine_type_;
};

/// Sends the job or only prints it, and gives the exit code.
int send_or_print(const VertexJob& job, bool dry_run);

}  // namespace ringtrain
