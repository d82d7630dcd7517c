#pragma once

#include "ringtrain/core/process.h"

namespace ringtrain {

/// An option of sbatch, with its one-letter form and the variable that stands in for it, if any.
struct SbatchOption {
  std::string name;
  std::string letter;
  const char* variable = nullptr;

  /// The value that a job with these options gets. Each option is one word.
  std::optional<std::string> in(const Arguments& options) const;
};

/// Whether a job with these options asks for all CPUs of its nodes.
bool asks_for_whole_nodes(const Arguments& options);

/// The partitions that the job names; none for the default.
Arguments requested_partitions(const Arguments& options);

/// Runs a command of Slurm for the cluster that a job with these options goes to. Returns the lines
/// that it prints, or none if it is missing or fails.
Arguments ask_slurm(Arguments command, const Arguments& options);

/// The values of these fields of sinfo, such as "%m", for each kind of node in the job's
/// partitions.
std::vector<Arguments> describe_nodes(const Arguments& fields, const Arguments& options);

}  // namespace ringtrain
