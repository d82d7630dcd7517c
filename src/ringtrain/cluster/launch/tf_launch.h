#pragma once

#include "ringtrain/cluster/launch/tf_config.h"
#include "ringtrain/core/process.h"

namespace ringtrain {

constexpr int64_t highest_port = 65535;

struct TfLaunchSettings {
  TfLayout layout;
  std::optional<int64_t> port;  ///< The port of each host's first task
  std::string hosts;            ///< Where rank 0 is, if the launcher does not say
  double stall_timeout = 300;
  Arguments command;
  /// What is wrong with this task's flags. The task still joins the rendezvous, so that the job
  /// prints the error only once.
  std::string refusal;
};

/// Joins the rendezvous, and then replaces this process with the command, with TF_CONFIG set.
/// Without a command it prints TF_CONFIG. Returns the exit code.
int launch_tf_task(const TfLaunchSettings& settings);

}  // namespace ringtrain
