#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringtrain {

/// The physical cores that a process may run on, each named by its first hardware thread.
/// Hyperthreads count once, because one thread's GEMM already fills a core's vector units.
struct CoreMask {
  std::vector<int> cores;  ///< Ascending

  /// A list such as "0,1,5", to send to the other ranks.
  std::string text() const;
  static CoreMask parse(std::string_view text);

  bool operator==(const CoreMask&) const = default;
};

/// The cores in this process's affinity mask.
CoreMask own_cores();
/// The cores in the mask of the process that started this one, such as mpirun.
CoreMask parent_cores();

/// How many NUMA domains the cores lie in. It is 0 where the system hides its topology.
int numa_domains_of(const CoreMask& mask);

/// How many cores `own` gets when each core is shared equally among the masks that contain it. The
/// result is at least one. `on_node` has the masks of all ranks on this node, including `own`.
int share_of_cores(const CoreMask& own, std::span<const CoreMask> on_node);

/// The number of compute threads for `rank`: OMP_NUM_THREADS if it is set, and otherwise the rank's
/// share of the cores, limited to what srun gave it. `masks` and `hosts` are indexed by rank.
/// `masks` needs the own_cores().text() of only the ranks on this rank's host.
int compute_threads(int rank, std::span<const std::string> masks,
                    std::span<const std::string> hosts);

}  // namespace ringtrain
