#include "ringtrain/cluster/slurm/job_memory.h"

#include <algorithm>

#include "ringtrain/cluster/slurm/sbatch_options.h"

namespace ringtrain {
namespace {

/// Slurm reads a size without a unit as MiB. Zero if there is none.
double slurm_bytes(const std::optional<std::string>& size) {
  if (!size) return 0;
  return parse_byte_size(parse_integer(*size) ? *size + 'M' : *size).value_or(0);
}

/// Zero if sinfo does not know.
double largest_node(const Arguments& options) {
  double largest = 0;
  for (const Arguments& columns : describe_nodes({"%m"}, options)) {
    // A node whose RealMemory is not configured has 1.
    if (columns.back() != "1") largest = std::max(largest, slurm_bytes(columns.back()));
  }
  return largest;
}

}  // namespace

std::optional<MemoryLimit> memory_limit_of(const JobRequest& job, bool on_gpus) {
  if (on_gpus) {
    const double bytes = parse_byte_size(job.settings.value("gpu_memory")).value_or(0);
    if (bytes == 0) return std::nullopt;
    return MemoryLimit{bytes, concat("a GPU has ", byte_size(bytes), " of memory")};
  }
  const Arguments options = BatchScript(job).options();
  const auto ranks = static_cast<double>(job.ranks_per_node);
  double bytes = slurm_bytes(SbatchOption{"--mem", "", "SBATCH_MEM_PER_NODE"}.in(options));
  if (const auto cpus = SbatchOption{"--cpus-per-task"}.in(options); cpus && bytes == 0) {
    bytes = slurm_bytes(SbatchOption{"--mem-per-cpu", "", "SBATCH_MEM_PER_CPU"}.in(options)) *
            parse_real(*cpus).value_or(0) * ranks;
  }
  const char* holder = bytes > 0 ? "the job asks for " : "the partition's largest node has ";
  if (bytes == 0) bytes = largest_node(options);
  if (bytes == 0) return std::nullopt;
  return MemoryLimit{bytes / ranks, concat(holder, byte_size(bytes), " of memory for ",
                                           counted(job.ranks_per_node, "rank"))};
}

}  // namespace ringtrain
