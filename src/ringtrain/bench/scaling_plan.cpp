#include "ringtrain/bench/scaling_plan.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

std::vector<int> doubling_counts(std::span<const std::string> hosts) {
  const auto on_first_node = static_cast<int>(std::ranges::count(hosts, hosts[0]));
  const auto all = static_cast<int>(hosts.size());
  std::vector<int> counts;
  for (int count = 1; count < on_first_node; count *= 2) counts.push_back(count);
  for (int count = on_first_node; count < all; count *= 2) counts.push_back(count);
  counts.push_back(all);
  return counts;
}

}  // namespace

std::vector<int> parse_rank_counts(const std::string& text) {
  std::set<int> counts;
  for (const std::string& word : split(text, ',')) {
    const int64_t count = parse_integer(word).value_or(0);
    counts.insert(count > 0 && count <= INT32_MAX ? static_cast<int>(count) : 0);
  }
  if (counts.empty() || counts.contains(0)) {
    refuse("--ranks takes positive numbers with commas, as in --ranks=1,2,4, not '", text, "'.");
  }
  return {counts.begin(), counts.end()};
}

std::vector<int> ranks_to_use(int count, std::span<const std::string> hosts) {
  std::map<std::string, size_t> turns;
  for (const std::string& host : hosts) turns.try_emplace(host, turns.size());
  std::vector<int> ranks(hosts.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::stable_sort(ranks, {}, [&](int rank) { return turns[hosts[rank]]; });
  ranks.resize(count);
  std::ranges::sort(ranks);
  return ranks;
}

std::vector<ScalingPoint> plan_scaling(const ScalingRequest& request, const Workload& workload,
                                       std::span<const std::string> hosts) {
  const std::vector<int> counts = request.ranks.empty() ? doubling_counts(hosts) : request.ranks;
  if (counts.back() > std::ssize(hosts)) {
    refuse("--ranks goes up to ", counts.back(), ", but the job has ",
           counted(std::ssize(hosts), "rank"), ". Start more, or leave the flag out.");
  }
  if (request.global_batch_size && request.mode == Scaling::weak) {
    refuse("--global_batch_size has no effect on weak scaling. Leave it or --mode out.");
  }
  const int64_t shared = request.global_batch_size.value_or(workload.items_per_rank() * counts[0]);
  if (shared % workload.item_multiple() != 0) {
    refuse("--global_batch_size counts tokens, and must be a multiple of this workload's ",
           workload.sequence_length, " tokens per sequence.");
  }

  std::vector<ScalingPoint> points;
  for (const int count : counts) {
    ScalingPoint point{.ranks = count};
    std::set<std::string> nodes;
    for (const int rank : ranks_to_use(count, hosts)) {
      point.by_rank.push_back({rank, hosts[rank]});
      nodes.insert(hosts[rank]);
    }
    point.nodes = static_cast<int>(nodes.size());
    for (const Scaling mode : {Scaling::weak, Scaling::strong}) {
      point.mode = mode;
      point.global_batch_size = mode == Scaling::weak ? workload.items_per_rank() * count : shared;
      if (request.mode.value_or(mode) == mode) points.push_back(point);
    }
  }
  return points;
}

}  // namespace ringtrain
