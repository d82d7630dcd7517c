#include "ringtrain/health/link_groups.h"

namespace ringtrain {
namespace {

/// A partition of ranks. Each group is named by one of its members.
class RankGroups {
 public:
  explicit RankGroups(const std::vector<int>& ranks) {
    for (const int rank : ranks) group_[rank] = rank;
  }

  int of(int rank) const { return group_.at(rank); }
  void unite(int one, int other) {
    const int old_name = of(other);
    const int new_name = of(one);
    for (auto& [rank, group] : group_) group = group == old_name ? new_name : group;
  }

 private:
  std::map<int, int> group_;
};

void unite_by_layout(RankGroups& groups, const std::vector<int>& ranks,
                     const ClusterLayout& layout) {
  constexpr size_t min_consecutive = 4;
  std::map<std::string, std::vector<int>> by_switch;
  size_t run = 0;
  for (size_t at = 0; at < ranks.size(); ++at) {
    if (const std::string& leaf = layout.node_of(ranks[at]).leaf_switch; !leaf.empty()) {
      by_switch[leaf].push_back(ranks[at]);
      continue;
    }
    const bool follows =
        at > 0 && layout.ranks[ranks[at]].node == layout.ranks[ranks[at - 1]].node + 1;
    run = follows ? run + 1 : 1;
    if (run < min_consecutive) continue;
    for (size_t back = 1; back < min_consecutive; ++back) groups.unite(ranks[at], ranks[at - back]);
  }
  for (const auto& [leaf, members] : by_switch) {
    const auto in_job = std::ranges::count(layout.nodes, leaf, &ClusterLayout::Node::leaf_switch);
    if (in_job > std::ssize(members)) continue;
    for (const int rank : members) groups.unite(members[0], rank);
  }
}

/// Neighbours come first, because they are the most likely to share a switch.
std::vector<PairRound> rounds_among(const std::vector<int>& ranks) {
  std::vector<PairRound> rounds(2);
  for (size_t at = 1; at < ranks.size(); ++at) rounds[at % 2].push_back({ranks[at - 1], ranks[at]});
  constexpr size_t random_rounds = 4;
  const std::vector<PairRound> random = round_robin(ranks, random_rounds);
  for (size_t at = 0; at < random_rounds; ++at) rounds.push_back(random[at % random.size()]);
  return rounds;
}

/// It is slow in each aspect in which most of its members are, by their median.
LinkFault group_of(const std::vector<LinkFault>& members) {
  LinkFault group{.scope = LinkFault::Scope::group};
  for (const LinkFault& member : members) group.ranks.push_back(member.ranks[0]);
  for (const Aspect aspect : aspects) {
    std::vector<Shortfall> found;
    for (const LinkFault& member : members) {
      if (member.slow.contains(aspect)) found.push_back(member.slow.at(aspect));
    }
    if (2 * found.size() <= members.size()) continue;
    std::ranges::sort(found, {}, &Shortfall::ratio);
    group.slow[aspect] = found[found.size() / 2];
  }
  return group;
}

}  // namespace

std::vector<LinkFault> merge_into_groups(const std::vector<LinkFault>& faults,
                                         const ClusterLayout& layout, const LinkExaminer& examiner,
                                         const LinkProbe& probe) {
  if (faults.size() < 2) return faults;
  std::vector<int> ranks;
  ranks.reserve(faults.size());
  for (const LinkFault& fault : faults) ranks.push_back(fault.ranks[0]);
  RankGroups groups(ranks);
  for (PairRound round : rounds_among(ranks)) {
    std::erase_if(round,
                  [&](RankPair pair) { return groups.of(pair.first) == groups.of(pair.second); });
    if (round.empty()) continue;
    for (const LinkTiming& link : probe(round)) {
      const auto is_slow = [&](Aspect aspect) { return examiner.is_slow(link, aspect); };
      if (std::ranges::none_of(aspects, is_slow)) groups.unite(link.ranks.first, link.ranks.second);
    }
  }
  unite_by_layout(groups, ranks, layout);

  std::map<int, std::vector<LinkFault>> by_group;
  for (const LinkFault& fault : faults) by_group[groups.of(fault.ranks[0])].push_back(fault);
  std::vector<LinkFault> merged;
  for (const auto& [name, members] : by_group) {
    if (const LinkFault group = group_of(members); members.size() > 1 && !group.slow.empty()) {
      merged.push_back(group);
    } else {
      merged.insert(merged.end(), members.begin(), members.end());
    }
  }
  return merged;
}

}  // namespace ringtrain
