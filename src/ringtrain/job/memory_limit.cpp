#include "ringtrain/job/memory_limit.h"

#include <unistd.h>

#include <fstream>

#include "ringtrain/core/files.h"
#include "ringtrain/core/text.h"

namespace ringtrain {
namespace {

/// A line such as "MemAvailable:   2048 kB", in bytes.
double bytes_in(const char* file, std::string_view field) {
  std::ifstream words(file);
  for (std::string word; words >> word;) {
    if (double kibibytes = 0; word == field && words >> kibibytes) return 1024 * kibibytes;
  }
  return 0;
}

}  // namespace

// Slurm and containers limit memory through a control group, or one of its ancestors.
double host_memory_limit() {
  double limit = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const char* file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    Path folder = Path("/sys/fs/cgroup") / fields[1];
    for (const Path& part : Path("." + fields[2])) {
      folder /= part;
      if (double bytes = 0; std::ifstream(folder / file) >> bytes) limit = std::min(limit, bytes);
    }
  }
  return limit;
}

double peak_resident_memory() { return bytes_in("/proc/self/status", "VmHWM:"); }

// A control group's own count of its use includes the page cache, which the kernel would give up.
double spare_host_memory(int processes) {
  return std::min(bytes_in("/proc/meminfo", "MemAvailable:"),
                  host_memory_limit() - processes * bytes_in("/proc/self/status", "VmRSS:"));
}

}  // namespace ringtrain
