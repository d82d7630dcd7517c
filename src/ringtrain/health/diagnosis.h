#pragma once

#include "ringtrain/health/link_faults.h"
#include "ringtrain/health/slow_ranks.h"

/// Finds the sick nodes of a cluster, from measurements that may be real or simulated. Every rank
/// runs the same logic on the same numbers, so no rank has to tell the others what to measure next.
namespace ringtrain {

struct DiagnosisSettings {
  /// The fraction of its peers' speed that something may lack without being slow.
  double tolerance = 0.3;
  /// The partners of each node in the sweep. Jobs of up to one node more test all pairs. With zero,
  /// no link is measured.
  int64_t rounds = 15;
};

struct Probes {
  LinkProbe links;
  RateProbe gemm;    ///< In FLOP/s
  RateProbe memory;  ///< In bytes per second
};

struct Diagnosis {
  ClusterLayout layout;
  /// The best result of each link that was measured. The lower rank is the first.
  std::vector<LinkTiming> links;
  int64_t rounds = 0;  ///< Of link measurements, with the retests
  std::vector<double> gemm_rates;
  std::vector<double> memory_rates;

  std::vector<LinkFault> network_faults;
  std::vector<LinkFault> faults_within_nodes;
  std::vector<SlowRanks> slow_gemms;
  std::vector<SlowRanks> slow_memory;

  bool crosses_nodes(RankPair pair) const {
    return layout.ranks[pair.first].node != layout.ranks[pair.second].node;
  }
};

Diagnosis diagnose(ClusterLayout layout, const Probes& probes, const DiagnosisSettings& settings);

}  // namespace ringtrain
