#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ringtrain {

/// This task's place in its job, and where to look for rank 0.
struct RendezvousInfo {
  int rank = 0;
  int size = 1;
  int local_rank = 0;  ///< Zero if the launcher does not say
  uint64_t key = 0;    ///< The same in every task of this job, and in no other job
  /// Rank 0 is on one of these, most likely the first. Empty if all tasks are on this host.
  std::vector<std::string> hosts;
};

/// Reads the launcher's variables. If `host_list` is not empty, it says where rank 0 is.
RendezvousInfo find_rendezvous(const std::string& host_list);

}  // namespace ringtrain
