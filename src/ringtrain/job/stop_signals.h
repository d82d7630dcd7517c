#pragma once

#include <array>
#include <csignal>
#include <optional>
#include <string_view>

namespace ringtrain {

/// While this object exists, USR1, USR2, TERM and INT ask the process to stop instead of ending it.
/// A second Ctrl-C ends it at once. Only one such object may exist at a time.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// The name of the first signal that arrived, such as "SIGUSR1". It is cheap to call.
  std::optional<std::string_view> received() const;

 private:
  std::array<struct sigaction, 4> handlers_before_{};
};

/// When the scheduler will end this job, in seconds since 1970: RINGTRAIN_JOB_END_TIME, or else
/// SLURM_JOB_END_TIME, which Slurm sets from version 23.02.
std::optional<double> job_end_time();

/// From now until job_end_time(); negative once it has passed.
std::optional<double> seconds_until_job_end();

}  // namespace ringtrain
