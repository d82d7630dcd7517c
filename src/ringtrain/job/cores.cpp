#include "ringtrain/job/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

std::vector<int> allowed_hardware_threads(pid_t process) {
  // The kernel refuses a set that is smaller than its own, and one cpu_set_t holds only 1024.
  constexpr size_t max_sets = 1024;
  std::vector<cpu_set_t> sets(1);
  while (sched_getaffinity(process, sets.size() * sizeof(cpu_set_t), sets.data()) != 0) {
    require(errno == EINVAL && sets.size() < max_sets,
            "cannot read an affinity mask: ", std::strerror(errno));
    sets.resize(2 * sets.size());
  }
  std::vector<int> allowed;
  for (size_t thread = 0; thread < sets.size() * CPU_SETSIZE; ++thread) {
    if (CPU_ISSET_S(thread, sets.size() * sizeof(cpu_set_t), sets.data())) {
      allowed.push_back(static_cast<int>(thread));
    }
  }
  return allowed;
}

/// Where the system hides its topology, every hardware thread counts as a core.
int core_of(int thread) {
  std::ifstream siblings(
      concat("/sys/devices/system/cpu/cpu", thread, "/topology/thread_siblings_list"));
  int first = 0;
  return siblings >> first ? first : thread;
}

CoreMask cores_of(pid_t process) {
  std::set<int> cores;
  for (const int thread : allowed_hardware_threads(process)) cores.insert(core_of(thread));
  return {{cores.begin(), cores.end()}};
}

std::optional<int> requested_threads() {
  const std::string setting = environment("OMP_NUM_THREADS").value_or("");
  if (trim(setting).empty()) return std::nullopt;
  constexpr int max_threads = 4096;
  // OpenMP takes a list, one number for each level of nesting.
  const auto threads = parse_integer(split(setting, ',').front());
  if (!threads || *threads < 1 || *threads > max_threads) {
    refuse("OMP_NUM_THREADS is '", setting, "'. Set it to a positive number up to ", max_threads,
           ", or unset it to use this rank's share of the cores.");
  }
  return static_cast<int>(*threads);
}

}  // namespace

std::string CoreMask::text() const {
  std::vector<std::string> numbers(cores.size());
  std::ranges::transform(cores, numbers.begin(), [](int core) { return std::to_string(core); });
  return join(numbers, ",");
}

CoreMask CoreMask::parse(std::string_view text) {
  std::set<int> cores;
  for (const std::string& number : split(text, ',')) {
    const auto core = parse_integer(number);
    require(core.has_value(), "'", text, "' is not a list of cores");
    cores.insert(static_cast<int>(*core));
  }
  return {{cores.begin(), cores.end()}};
}

CoreMask own_cores() { return cores_of(0); }

CoreMask parent_cores() { return cores_of(getppid()); }

int numa_domains_of(const CoreMask& mask) {
  int domains = 0;
  std::error_code hidden;
  for (const auto& entry :
       std::filesystem::directory_iterator("/sys/devices/system/node", hidden)) {
    const auto has = [&](int core) { return exists(entry.path() / concat("cpu", core), hidden); };
    domains += std::ranges::any_of(mask.cores, has) ? 1 : 0;
  }
  return domains;
}

int share_of_cores(const CoreMask& own, std::span<const CoreMask> on_node) {
  double share = 0;
  for (const int core : own.cores) {
    const auto holders = std::ranges::count_if(on_node, [&](const CoreMask& mask) {
      return std::ranges::binary_search(mask.cores, core);
    });
    share += 1.0 / static_cast<double>(std::max<int64_t>(holders, 1));
  }
  // Round down: the ranks are synchronous, so two threads on one core would slow them all.
  constexpr double rounding_error = 1e-6;
  return std::max(1, static_cast<int>(share + rounding_error));
}

int compute_threads(int rank, std::span<const std::string> masks,
                    std::span<const std::string> hosts) {
  if (const auto threads = requested_threads()) return *threads;
  require(masks.size() == hosts.size(), "every rank needs a mask and a host");
  std::vector<CoreMask> on_node;
  for (size_t other = 0; other < masks.size(); ++other) {
    if (hosts[other] == hosts[rank]) on_node.push_back(CoreMask::parse(masks[other]));
  }
  const int share = share_of_cores(CoreMask::parse(masks[rank]), on_node);
  // Where Slurm does not bind tasks, the mask also holds the cores of other people's jobs.
  const int given = detect_launcher().cpus;
  return given > 0 ? std::min(share, given) : share;
}

}  // namespace ringtrain
