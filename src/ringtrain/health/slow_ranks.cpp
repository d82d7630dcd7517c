#include "ringtrain/health/slow_ranks.h"

#include <map>
#include <set>

namespace ringtrain {
namespace {

/// Ranks that are measured and judged together.
using Unit = std::vector<int>;

/// Runs all units at once, and stores the rates of their ranks.
void measure(std::span<const Unit> units, const RateProbe& probe, std::vector<double>& rates) {
  std::vector<int> ranks;
  for (const Unit& unit : units) ranks.insert(ranks.end(), unit.begin(), unit.end());
  const std::vector<double> found = probe(ranks);
  for (size_t at = 0; at < ranks.size(); ++at) rates[ranks[at]] = found[at];
}

double mean_of(const Unit& unit, const std::vector<double>& rates) {
  double sum = 0;
  for (const int rank : unit) sum += rates[rank];
  return sum / static_cast<double>(unit.size());
}

// The upper median, so that it is healthy even if half of the units are not.
double typical_of(std::span<const Unit> units, const std::vector<double>& rates) {
  std::vector<double> means;
  for (const Unit& unit : units) means.push_back(mean_of(unit, rates));
  return quantile(means, 0.5);
}

std::vector<SlowRanks> find_slow_units(const std::vector<Unit>& units, std::vector<double> rates,
                                       const RateProbe& probe, double limit) {
  const double typical = typical_of(units, rates);
  std::vector<Unit> healthy;
  std::map<Unit, Retest> retests;
  for (const Unit& unit : units) {
    if (mean_of(unit, rates) < limit * typical) {
      retests.emplace(unit, Retest(typical, limit));
    } else {
      healthy.push_back(unit);
    }
  }
  const size_t width = retest_width(units.size());
  for (size_t next_control = 0;;) {
    std::vector<Unit> chosen;
    for (const auto& [unit, retest] : retests) {
      if (retest.is_open() && chosen.size() < width) chosen.push_back(unit);
    }
    if (chosen.empty()) break;
    measure(chosen, probe, rates);
    for (const Unit& unit : chosen) retests.at(unit).add(mean_of(unit, rates));
    if (std::ranges::none_of(chosen,
                             [&](const Unit& unit) { return retests.at(unit).is_open(); })) {
      continue;
    }
    std::vector<Unit> controls(chosen.size());
    for (Unit& control : controls) control = healthy[next_control++ % healthy.size()];
    measure(controls, probe, rates);
    for (const Unit& unit : chosen) retests.at(unit).add_control(typical_of(controls, rates));
  }
  std::vector<SlowRanks> slow;
  for (const auto& [unit, retest] : retests) {
    if (retest.is_confirmed()) slow.push_back({unit, retest.shortfall()});
  }
  return slow;
}

}  // namespace

std::vector<double> measure_rates(const ClusterLayout& layout, const RateProbe& probe) {
  std::vector<Unit> nodes;
  nodes.reserve(layout.nodes.size());
  for (const ClusterLayout::Node& node : layout.nodes) nodes.push_back(node.ranks);
  std::vector<double> rates(layout.ranks.size());
  const size_t width = retest_width(nodes.size());
  for (size_t first = 0; first < nodes.size(); first += width) {
    measure(std::span(nodes).subspan(first, std::min(width, nodes.size() - first)), probe, rates);
  }
  return rates;
}

// A CPU's ranks share its memory and its power, so whole nodes are compared first. Single ranks are
// then retested without their neighbours, which could otherwise crowd one of them off its core.
std::vector<SlowRanks> find_slow_ranks(const ClusterLayout& layout,
                                       const std::vector<double>& rates, const RateProbe& probe,
                                       double limit) {
  std::vector<SlowRanks> slow;
  std::set<int> explained;
  const auto examine = [&](const std::vector<Unit>& units) {
    std::map<ClusterLayout::PeerClass, std::vector<Unit>> peers;
    for (const Unit& unit : units) peers[layout.peer_class(unit[0])].push_back(unit);
    for (const auto& [kind, members] : peers) {
      for (const SlowRanks& found : find_slow_units(members, rates, probe, limit)) {
        explained.insert(found.ranks.begin(), found.ranks.end());
        slow.push_back(found);
      }
    }
  };
  std::vector<Unit> units;
  for (const ClusterLayout::Node& node : layout.nodes) {
    if (!layout.has_gpus && node.ranks.size() > 1) units.push_back(node.ranks);
  }
  examine(std::exchange(units, {}));
  for (int rank = 0; rank < std::ssize(rates); ++rank) {
    if (!explained.contains(rank)) units.push_back({rank});
  }
  examine(units);
  return slow;
}

}  // namespace ringtrain
