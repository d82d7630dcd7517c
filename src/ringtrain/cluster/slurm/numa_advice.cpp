#include "ringtrain/cluster/slurm/numa_advice.h"

#include <algorithm>

#include "ringtrain/cluster/slurm/sbatch_options.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/text.h"

namespace ringtrain {

std::string numa_advice(const Arguments& options, int64_t ranks_per_node) {
  const auto cpus_per_task =
      parse_integer(SbatchOption{"--cpus-per-task", "-c"}.in(options).value_or(""));
  std::string advice;
  for (const Arguments& node : describe_nodes({"%c", "%X", "%h", "%G", "%Y"}, options)) {
    const int64_t cpus = parse_integer(node[0]).value_or(0);
    // If a site gives only the number of CPUs, Slurm counts each as a socket of one core.
    const int64_t sockets =
        node[4] == "1" ? 1 : std::max<int64_t>(parse_integer(node[1]).value_or(1), 1);
    // On a whole node, ranks without a number of CPUs are not bound, and each may use all of them.
    const bool is_whole = asks_for_whole_nodes(options) || node[2] == "EXCLUSIVE";
    const int64_t per_rank = cpus_per_task.value_or(is_whole ? cpus : 1);
    const int64_t per_node = cpus_per_task ? per_rank * ranks_per_node : per_rank;
    if (per_node > cpus) continue;
    const int64_t per_socket = std::max<int64_t>(cpus / sockets, 1);
    const bool brings_gpus = is_whole && node[3].find("gpu") != std::string::npos;
    if (per_rank <= per_socket || brings_gpus) return "";
    const int64_t ranks = std::max(divide_up(per_node, per_socket), ranks_per_node);
    advice = concat(
        "each rank's CPUs lie on several sockets, so its threads will wait for remote ",
        "memory.\nTrain with one rank per NUMA domain: --ranks_per_node=", ranks,
        " --cpus_per_task=", std::max<int64_t>(per_node / ranks, 1), ". batch_size is per rank.\n",
        "A socket may have several domains; 'ringtrain submit -- ringtrain doctor' with ",
        "the same flags tells.");
  }
  return advice;
}

}  // namespace ringtrain
