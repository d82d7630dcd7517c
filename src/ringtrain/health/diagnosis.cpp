#include "ringtrain/health/diagnosis.h"

#include "ringtrain/health/link_groups.h"

namespace ringtrain {
namespace {

void append(auto& list, const auto& more) { list.insert(list.end(), more.begin(), more.end()); }

/// A rank that is in most of a node's slow pairs is the fault itself.
std::vector<LinkFault> blame_shared_ranks(std::vector<LinkFault> pairs, const ClusterLayout& layout,
                                          size_t rounds) {
  std::map<int, std::vector<LinkFault>> by_rank;
  for (const LinkFault& pair : pairs) {
    by_rank[pair.ranks[0]].push_back(pair);
    by_rank[pair.ranks[1]].push_back(pair.reversed());
  }
  std::vector<LinkFault> faults;
  for (const auto& entry : by_rank) {
    const int rank = entry.first;
    const size_t partners = std::min(layout.node_of(rank).ranks.size() - 1, rounds);
    if (entry.second.size() < 2 || 2 * entry.second.size() <= partners) continue;
    faults.push_back({LinkFault::Scope::rank, {rank}, entry.second[0].slow});
    std::erase_if(pairs,
                  [&](const LinkFault& pair) { return std::ranges::count(pair.ranks, rank) > 0; });
  }
  append(faults, pairs);
  return faults;
}

// A pair's first node is the one to avoid, so that is the end with more slow partners. A pair is
// dropped if one of its nodes has a fault of its own, which another rail may have shown.
void settle_pairs(std::vector<LinkFault>& faults, const ClusterLayout& layout) {
  const auto node = [&](int rank) { return layout.ranks[rank].node; };
  const auto is_pair = [](const LinkFault& fault) { return fault.scope == LinkFault::Scope::pair; };
  std::set<int> blamed;
  std::map<int, std::set<int>> slow_partners;
  for (const LinkFault& fault : faults) {
    if (is_pair(fault)) {
      slow_partners[node(fault.ranks[0])].insert(node(fault.ranks[1]));
      slow_partners[node(fault.ranks[1])].insert(node(fault.ranks[0]));
      continue;
    }
    for (const int rank : fault.ranks) blamed.insert(node(rank));
  }
  std::erase_if(faults, [&](const LinkFault& fault) {
    return is_pair(fault) &&
           std::ranges::any_of(fault.ranks, [&](int rank) { return blamed.contains(node(rank)); });
  });
  const auto count = [&](int rank) { return slow_partners[node(rank)].size(); };
  for (LinkFault& fault : faults) {
    if (is_pair(fault) && count(fault.ranks[1]) > count(fault.ranks[0])) fault = fault.reversed();
  }
}

class Examination {
 public:
  Examination(ClusterLayout layout, const Probes& probes, const DiagnosisSettings& settings)
      : result_{.layout = std::move(layout)},
        probes_(probes),
        limit_(1 - settings.tolerance),
        rounds_(settings.rounds) {}

  Diagnosis run() {
    result_.gemm_rates = measure_rates(layout_, probes_.gemm);
    result_.memory_rates = measure_rates(layout_, probes_.memory);
    result_.slow_gemms = examine_rates(result_.gemm_rates, probes_.gemm);
    result_.slow_memory = examine_rates(result_.memory_rates, probes_.memory);

    // Each GPU may have a network adapter of its own. A CPU's ranks share theirs.
    size_t rails = 1;
    for (const auto& node : layout_.nodes) {
      if (layout_.has_gpus) rails = std::max(rails, node.ranks.size());
    }
    for (size_t rail = 0; rail < rails; ++rail) examine_rail(rail);
    settle_pairs(result_.network_faults, layout_);
    if (layout_.has_gpus || layout_.nodes.size() == 1) examine_within_nodes();
    for (const auto& [ranks, link] : best_) result_.links.push_back(link);
    return std::move(result_);
  }

 private:
  /// A retest's better result replaces a rate that noise had lowered.
  std::vector<SlowRanks> examine_rates(std::vector<double>& rates, const RateProbe& probe) const {
    const std::vector<double> first = rates;
    const double typical = quantile(first, 0.5);
    const auto keeping_the_best = [&](const std::vector<int>& ranks) {
      std::vector<double> found = probe(ranks);
      for (size_t at = 0; at < ranks.size(); ++at) {
        double& rate = rates[ranks[at]];
        if (rate < limit_ * typical) rate = std::max(rate, found[at]);
      }
      return found;
    };
    return find_slow_ranks(layout_, first, keeping_the_best, limit_);
  }

  std::vector<LinkTiming> measure(const PairRound& round) {
    ++result_.rounds;
    std::vector<LinkTiming> timings = probes_.links(round);
    for (const LinkTiming& timing : timings) {
      const LinkTiming link = timing.ranks.first < timing.ranks.second ? timing : timing.reversed();
      LinkTiming& best = best_.emplace(link.ranks, link).first->second;
      best = {link.ranks, std::max(best.sending, link.sending),
              std::max(best.receiving, link.receiving), std::min(best.latency, link.latency)};
    }
    return timings;
  }

  std::vector<LinkTiming> sweep(const std::vector<PairRound>& rounds) {
    std::vector<LinkTiming> timings;
    for (const PairRound& round : rounds) append(timings, measure(round));
    return timings;
  }

  /// A rail joins the ranks that have the same place on their nodes.
  void examine_rail(size_t rail) {
    std::vector<int> ranks;
    for (const auto& node : layout_.nodes) {
      if (rail < node.ranks.size()) ranks.push_back(node.ranks[rail]);
    }
    if (ranks.size() < 2 || rounds_ == 0) return;
    LinkExaminer examiner(sweep(round_robin(ranks, rounds_)), probe_, limit_);
    std::vector<LinkFault> slow_ranks = examiner.find_slow_ranks();
    std::vector<LinkFault> slow_pairs = examiner.find_slow_pairs();
    for (auto* faults : {&slow_ranks, &slow_pairs}) {
      std::erase_if(*faults, [&](const LinkFault& fault) { return has_slow_processor(fault); });
    }
    append(result_.network_faults, merge_into_groups(slow_ranks, layout_, examiner, probe_));
    append(result_.network_faults, slow_pairs);
  }

  /// MPI's transfers need the CPU, so a slow one explains its node's slow links.
  bool has_slow_processor(const LinkFault& fault) const {
    return !layout_.has_gpus && std::ranges::any_of(result_.slow_gemms, [&](const SlowRanks& slow) {
      return std::ranges::find_first_of(slow.ranks, fault.ranks) != slow.ranks.end();
    });
  }

  // The links of a healthy node differ: some GPUs have NVLink between them, and others only PCIe.
  // So a link is compared with the same link of the nodes that have the same cards in the same
  // slots.
  void examine_within_nodes() {
    std::vector<PairRound> rounds;
    std::map<std::string, std::vector<int>> alike;
    for (int node = 0; node < std::ssize(layout_.nodes); ++node) {
      const std::vector<int>& ranks = layout_.nodes[node].ranks;
      const std::vector<PairRound> own = round_robin(ranks, rounds_);
      rounds.resize(std::max(rounds.size(), own.size()));
      for (size_t at = 0; at < own.size(); ++at) append(rounds[at], own[at]);
      std::string cards;
      for (const int rank : ranks) cards += layout_.ranks[rank].device + layout_.ranks[rank].bus_id;
      alike[cards].push_back(node);
    }
    std::vector<std::vector<LinkTiming>> by_node(layout_.nodes.size());
    for (const LinkTiming& link : sweep(rounds)) {
      by_node[layout_.ranks[link.ranks.first].node].push_back(link);
    }
    // Between a CPU's ranks, the speed depends on which caches their cores share.
    if (!layout_.has_gpus) return;

    std::vector<LinkFault> pairs;
    for (const auto& [cards, nodes] : alike) {
      if (nodes.size() == 1) {
        examine_lone_node(by_node[nodes[0]]);
        continue;
      }
      for (size_t place = 0; place < by_node[nodes[0]].size(); ++place) {
        std::vector<LinkTiming> links;
        links.reserve(nodes.size());
        for (const int node : nodes) links.push_back(by_node[node][place]);
        append(pairs, LinkExaminer(links, probe_, limit_).find_slow_pairs());
      }
    }
    append(result_.faults_within_nodes, blame_shared_ranks(pairs, layout_, rounds_));
  }

  /// Without a node to compare with, all that can be found is a GPU whose links are all slow.
  void examine_lone_node(const std::vector<LinkTiming>& links) {
    if (links.empty()) return;
    LinkExaminer examiner(links, probe_, limit_);
    for (const LinkFault& fault : examiner.find_slow_ranks()) {
      const int rank = fault.ranks[0];
      const Aspect aspect = fault.slow.begin()->first;
      // Its one fast link may have met noise in the sweep.
      const bool has_fast_link = std::ranges::any_of(links, [&](const LinkTiming& link) {
        if (link.ranks.first != rank && link.ranks.second != rank) return false;
        const RankPair outward{rank, link.ranks.first + link.ranks.second - rank};
        for (size_t repeat = 0; repeat < Retest::repeats; ++repeat) {
          if (!examiner.is_slow(measure({outward})[0], aspect)) return true;
        }
        return false;
      });
      if (!has_fast_link) result_.faults_within_nodes.push_back(fault);
    }
  }

  Diagnosis result_;
  const ClusterLayout& layout_ = result_.layout;
  const Probes& probes_;
  double limit_;
  size_t rounds_;
  LinkProbe probe_ = [this](const PairRound& round) { return measure(round); };
  std::map<RankPair, LinkTiming> best_;
};

}  // namespace

Diagnosis diagnose(ClusterLayout layout, const Probes& probes, const DiagnosisSettings& settings) {
  return Examination(std::move(layout), probes, settings).run();
}

}  // namespace ringtrain
