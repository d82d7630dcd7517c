#pragma once

#include <functional>

#include "ringtrain/health/cluster_layout.h"
#include "ringtrain/health/retest.h"

namespace ringtrain {

/// Makes these ranks work at the same time, and returns the rate of each. Every rank of the job
/// calls it with the same ranks, and gets the same rates.
using RateProbe = std::function<std::vector<double>(const std::vector<int>& ranks)>;

/// A rank, or all ranks of a node, whose own work is slower than that of their peers.
struct SlowRanks {
  std::vector<int> ranks;
  Shortfall shortfall;  ///< Per rank
};

/// The rate of every rank. A node's ranks work together, as in training. The nodes take turns as
/// they do in a retest, so that the two can be compared.
std::vector<double> measure_rates(const ClusterLayout& layout, const RateProbe& probe);

/// Retests the ranks whose `rates` are below `limit` times those of their peers, and returns the
/// ones that are confirmed.
std::vector<SlowRanks> find_slow_ranks(const ClusterLayout& layout,
                                       const std::vector<double>& rates, const RateProbe& probe,
                                       double limit);

}  // namespace ringtrain
