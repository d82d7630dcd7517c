#pragma once

#include <cmath>

#include "ringtrain/core/random.h"
#include "ringtrain/health/suspects.h"
#include "support/expect.h"

namespace ringtrain {

/// Nodes whose measurements are made up, with 32 nodes on each leaf switch. A measurement loses a
/// few percent to noise, and now and then a disturbance takes up to nine tenths.
class SimulatedCluster {
 public:
  static constexpr int nodes_per_switch = 32;

  SimulatedCluster(int nodes, int gpus_per_node, uint64_t seed) : random_(seed) {
    layout.has_gpus = gpus_per_node > 0;
    for (int node = 0; node < nodes; ++node) {
      layout.nodes.push_back({.name = concat('n', node)});
      for (int local = 0; local < std::max(gpus_per_node, 1); ++local) {
        layout.nodes.back().ranks.push_back(static_cast<int>(layout.ranks.size()));
        layout.ranks.push_back({node, "model", layout.has_gpus ? concat("bus", local) : ""});
      }
    }
  }

  int node(int rank) const { return layout.ranks[rank].node; }
  int leaf(int rank) const { return node(rank) / nodes_per_switch; }
  void name_switches() {
    for (auto& one : layout.nodes) one.leaf_switch = concat("leaf", leaf(one.ranks[0]));
  }

  Diagnosis run(const DiagnosisSettings& settings = {}) {
    const auto rates = [&](const std::function<double(int)>& health, double rate) {
      return [&, rate](const std::vector<int>& ranks) {
        std::vector<double> found;
        found.reserve(ranks.size());
        for (const int rank : ranks) found.push_back(rate * health(rank) * noise());
        return found;
      };
    };
    return diagnose(layout,
                    {[&](const PairRound& round) { return measure(round); }, rates(gemm, 5e13),
                     rates(memory, 2e12)},
                    settings);
  }

  /// Each suspect as "KIND HOSTS".
  std::vector<std::string> blamed() {
    last = run();
    std::vector<std::string> found;
    for (const Suspect& suspect : suspects_in(last)) {
      found.push_back(concat(suspect.kind, ' ', exclude_list({suspect}),
                             suspect.peer.empty() ? "" : " " + suspect.peer));
    }
    return found;
  }

  ClusterLayout layout;
  Diagnosis last;
  double disturbed_share = 0.05;
  // Fractions of the healthy speeds, by rank.
  std::function<double(int from, int to)> bandwidth = [](int, int) { return 1; };
  std::function<double(int from, int to)> quickness = [](int, int) { return 1; };
  /// How many links can leave a leaf switch at full speed at the same time.
  std::function<double(int leaf)> uplinks = [](int) { return 1e9; };
  std::function<double(int)> gemm = [](int) { return 1; };
  std::function<double(int)> memory = [](int) { return 1; };

 private:
  double noise() {
    const double usual = std::exp(-0.08 * std::abs(random_.normal()));
    return random_.uniform() < disturbed_share ? usual * (0.1 + 0.9 * random_.uniform()) : usual;
  }

  std::vector<LinkTiming> measure(const PairRound& round) {
    std::set<int> ranks;
    std::vector<LinkTiming> timings;
    std::map<int, double> leaving;
    for (const auto [first, second] : round) {
      if (leaf(first) == leaf(second)) continue;
      ++leaving[leaf(first)];
      ++leaving[leaf(second)];
    }
    const auto share = [&](int rank) { return uplinks(leaf(rank)) / leaving[leaf(rank)]; };
    for (const auto [first, second] : round) {
      ranks.insert({first, second});
      const double hops = leaf(first) == leaf(second) ? 1 : 2;
      const double rate = hops == 1 ? 25e9 : 25e9 * std::min({1.0, share(first), share(second)});
      timings.push_back({{first, second},
                         rate * bandwidth(first, second) * noise(),
                         rate * bandwidth(second, first) * noise(),
                         1e-6 * hops / quickness(first, second) / noise()});
    }
    EXPECT_EQ(ranks.size(), 2 * round.size()) << "a rank is twice in one round";
    return timings;
  }

  RandomStream random_;
};

}  // namespace ringtrain
