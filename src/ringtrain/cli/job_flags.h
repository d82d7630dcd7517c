#pragma once

#include "ringtrain/cli/job_size.h"
#include "ringtrain/cluster/slurm/batch_script.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

/// The flags that say what to ask Slurm for: the job's size and name, and one for each setting.
class JobFlags {
 public:
  explicit JobFlags(Flags& flags);
  JobFlags(const JobFlags&) = delete;
  JobFlags& operator=(const JobFlags&) = delete;
  ~JobFlags() = default;

  // For use once the flags are parsed. Both read the settings files.
  JobRequest command_job(const Arguments& command) const;
  /// Takes the arguments after `train`. Refuses now any flags or data that the job would refuse.
  /// `log` gets the estimate of its memory.
  JobRequest training_job(const Arguments& train_arguments, Log log = Log(false)) const;

  SiteSettings settings() const;
  int64_t nodes() const { return size_.nodes(); }
  int64_t ranks() const;
  std::optional<int64_t> worker_gpu() const { return size_.gpus_per_node(); }
  const std::string& job_name() const { return job_name_; }
  /// Adds --data_dir from the site settings if it is missing, as a job would.
  Arguments with_data_dir(Arguments train_arguments) const;
  /// Refuses the flags that only Slurm understands, for a job that runs elsewhere.
  void refuse_those_for_slurm(std::string_view fix, bool on_cloud) const;
  /// The flag --time alone. The time in a settings file is meant for Slurm.
  std::string given_time() const;

 private:
  void add_sbatch_options(Flags& flags);
  bool was_given(const std::string& setting) const;
  JobRequest request(std::optional<int64_t> worker_gpu) const;

  std::vector<std::pair<std::string, std::string>> settings_;
  JobSize size_;
  std::string job_name_;
};

[[noreturn]] void refuse_tpu_on_slurm();

}  // namespace ringtrain
