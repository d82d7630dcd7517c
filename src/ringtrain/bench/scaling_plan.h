#pragma once

#include <span>

#include "ringtrain/bench/scaling_result.h"
#include "ringtrain/models/workloads.h"

/// What `bench scaling` measures, and on which ranks. `hosts` are by rank.
namespace ringtrain {

/// What the flags ask for.
struct ScalingRequest {
  /// Ascending. If empty, the ranks double until a node is full, and then the nodes do.
  std::vector<int> ranks;
  std::optional<Scaling> mode;  ///< If absent, both modes are measured.
  /// The batch for strong scaling. The default is that of weak scaling at the smallest rank count.
  std::optional<int64_t> global_batch_size;
};

/// Parses "4,1,2" as 1, 2 and 4.
std::vector<int> parse_rank_counts(const std::string& text);

/// The first `count` ranks, in ascending order, when the nodes are filled in turn.
std::vector<int> ranks_to_use(int count, std::span<const std::string> hosts);

/// The points, with nothing measured yet. Refuses what the job or the workload cannot do.
std::vector<ScalingPoint> plan_scaling(const ScalingRequest& request, const Workload& workload,
                                       std::span<const std::string> hosts);

}  // namespace ringtrain
