#include <unistd.h>

#include "ringtrain/core/quoting.h"
#include "ringtrain/doctor/checks.h"
#include "ringtrain/health/survey.h"
#include "ringtrain/health/suspects.h"

namespace ringtrain {

// This is the node's memory and not the job's, so that it shows a module that has failed.
Findings check_memory(double min_bytes) {
  if (min_bytes == 0) return {};
  const auto bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (bytes >= min_bytes)
    return {ok_finding("the node has at least ", byte_size(min_bytes), " of memory")};
  return {{Verdict::failure,
           concat("the node has ", byte_size(bytes), " of memory, but min_memory is ",
                  byte_size(min_bytes)),
           "A memory module may have failed. Use another node, and tell the cluster's "
           "administrators."}};
}

Findings check_bandwidth(double bus_bandwidth, double min_bandwidth) {
  if (min_bandwidth == 0) return {};
  const std::string threshold = shortest(min_bandwidth / 1e9) + " GB/s";
  if (bus_bandwidth >= min_bandwidth)
    return {ok_finding("the bus bandwidth is at least ", threshold)};
  return {{Verdict::failure,
           concat("the bus bandwidth is ", three_digits(bus_bandwidth / 1e9),
                  " GB/s, but min_bandwidth is ", threshold),
           "Run 'ringtrain bench links' on the same nodes, to find the one that is slow."}};
}

Findings check_peers(const OpenDevice& device, const DeviceSettings& settings,
                     Communicator& communicator) {
  const bool has_links = device.backend->info().host_memory
                             ? node_count(communicator) > 1
                             : !goes_through_host(settings.allreduce);
  // A short form of `bench links`, which finds only gross faults.
  const DiagnosisSettings quick{.tolerance = 0.5, .rounds = has_links ? 3 : 0};
  std::vector<Suspect> suspects;
  try {
    suspects = suspects_in(survey_job(device, settings.compute_type(), quick, communicator));
  } catch (const SharedError& error) {
    return {Finding::from_message(Verdict::warning, error.what())};
  }
  if (suspects.empty()) {
    return {ok_finding("no rank is far behind its peers in GEMM rate",
                       has_links ? ", memory bandwidth or links" : " or memory bandwidth")};
  }
  Findings own;
  for (const Suspect& suspect : suspects) {
    if (std::ranges::count(suspect.ranks, communicator.rank()) == 0) continue;
    own.push_back({Verdict::warning, suspect.reason,
                   concat("Every rank will wait for it. Pass --exclude=",
                          shell_quoted(exclude_list({suspect})),
                          " to sbatch. 'ringtrain bench links' makes a full test.")});
  }
  return own;
}

}  // namespace ringtrain
