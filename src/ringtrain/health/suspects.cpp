#include "ringtrain/health/suspects.h"

#include <cmath>

#include "ringtrain/job/host_list.h"

namespace ringtrain {
namespace {

using Scope = LinkFault::Scope;

std::string against(const Shortfall& shortfall, const char* unit) {
  return concat(three_digits(shortfall.speed / 1e9), ' ', unit,
                " (healthy: ", three_digits(shortfall.healthy / 1e9), ')');
}

/// "sends at 0.01 GB/s (healthy: 12.5)". The subject is singular.
std::string symptoms(const LinkFault& fault) {
  std::vector<std::string> parts;
  parts.reserve(fault.slow.size());
  for (const auto& [aspect, shortfall] : fault.slow) {
    parts.push_back(aspect == Aspect::latency
                        ? concat("has a latency of ", three_digits(1e6 / shortfall.speed),
                                 " us (healthy: ", three_digits(1e6 / shortfall.healthy), ')')
                        : (aspect == Aspect::sending ? "sends at " : "receives at ") +
                              against(shortfall, "GB/s"));
  }
  return join(parts, " and ");
}

std::string kind_of(const LinkFault& fault) {
  if (fault.scope != Scope::rank) return fault.scope == Scope::pair ? "pair" : "group";
  constexpr std::array names{"sending", "receiving", "latency"};
  return fault.slow.size() > 1 ? "link" : names.at(static_cast<size_t>(fault.slow.begin()->first));
}

class SuspectList {
 public:
  explicit SuspectList(const ClusterLayout& layout) : layout_(layout) {}

  void add_slow(const std::vector<SlowRanks>& all, const char* verb, const char* unit) {
    for (const auto& [ranks, shortfall] : all) {
      add_device(ranks, concat(verb, " at ", against(shortfall, unit)));
    }
  }

  // Each rail finds a fault of the whole node once more, and these count as one.
  void add_network(const std::vector<LinkFault>& faults) {
    std::map<std::pair<std::string, std::vector<std::string>>, std::vector<LinkFault>> alike;
    for (const LinkFault& fault : faults) alike[{kind_of(fault), hosts(fault)}].push_back(fault);
    for (const auto& [key, rails] : alike) {
      const LinkFault& first = rails[0];
      const bool is_whole_node =
          !layout_.has_gpus || rails.size() == layout_.node_of(first.ranks[0]).ranks.size();
      if (first.scope == Scope::group || is_whole_node) {
        add_nodes(first);
        continue;
      }
      for (const LinkFault& fault : rails) add_gpus(fault, "over the network");
    }
  }

  void add_gpus(const LinkFault& fault, const char* where) {
    const int rank = fault.ranks[0];
    if (fault.scope == Scope::pair) return add_pair(fault, device(rank), device(fault.ranks[1]));
    add_device(fault.ranks, concat(symptoms(fault), ' ', where));
  }

  const std::vector<Suspect>& list() const { return list_; }

 private:
  const std::string& host(int rank) const { return layout_.node_of(rank).name; }

  std::vector<std::string> hosts(const LinkFault& fault) const {
    std::vector<std::string> names;
    names.reserve(fault.ranks.size());
    for (const int rank : fault.ranks) names.push_back(host(rank));
    return names;
  }

  std::string device(int rank) const {
    if (layout_.has_gpus) {
      return concat("GPU ", layout_.ranks[rank].bus_id, " of ", host(rank), " (rank ", rank, ')');
    }
    if (layout_.node_of(rank).ranks.size() == 1) return "the CPU of " + host(rank);
    return concat("rank ", rank, " on the CPU of ", host(rank));
  }

  /// A device with several symptoms is one suspect.
  void add_device(const std::vector<int>& ranks, const std::string& symptom) {
    const auto known = std::ranges::find_if(
        list_, [&](const Suspect& one) { return one.kind == "device" && one.ranks == ranks; });
    if (known != list_.end()) {
      known->reason += ", and " + symptom;
      return;
    }
    const std::string& name = host(ranks[0]);
    const std::string subject = ranks.size() > 1 ? "each rank on " + name : device(ranks[0]);
    list_.push_back({"device", {name}, "", ranks, concat(subject, ' ', symptom)});
  }

  void add_pair(const LinkFault& fault, const std::string& one, const std::string& other) {
    Suspect pair{"pair",
                 {host(fault.ranks[0])},
                 host(fault.ranks[1]),
                 fault.ranks,
                 concat("the pair of ", one, " and ", other, " is slow: between them, ", one, ' ',
                        symptoms(fault))};
    if (layout_.nodes.size() == 2 && pair.peer != pair.hosts[0]) {
      pair.hosts.push_back(pair.peer);
      pair.reason += "; a third node would show which is at fault";
    }
    list_.push_back(pair);
  }

  void add_nodes(const LinkFault& fault) {
    const std::vector<std::string> names = hosts(fault);
    if (fault.scope == Scope::pair) return add_pair(fault, names[0], names[1]);
    std::string subject = names[0];
    if (fault.scope == Scope::group) {
      const std::string& leaf = layout_.node_of(fault.ranks[0]).leaf_switch;
      const bool is_known = !leaf.empty() && std::ranges::all_of(fault.ranks, [&](int rank) {
        return layout_.node_of(rank).leaf_switch == leaf;
      });
      subject = concat("the group ", compress_host_list(names), " is slow, so check ",
                       is_known ? "switch " + leaf : "the switch that they share",
                       ": with other nodes, each");
    }
    list_.push_back(
        {kind_of(fault), names, "", fault.ranks, concat(subject, ' ', symptoms(fault))});
  }

  const ClusterLayout& layout_;
  std::vector<Suspect> list_;
};

}  // namespace

std::vector<Suspect> suspects_in(const Diagnosis& diagnosis) {
  SuspectList suspects(diagnosis.layout);
  suspects.add_network(diagnosis.network_faults);
  for (const LinkFault& fault : diagnosis.faults_within_nodes) {
    suspects.add_gpus(fault, "within its node");
  }
  suspects.add_slow(diagnosis.slow_gemms, "computes a GEMM", "GFLOP/s");
  suspects.add_slow(diagnosis.slow_memory, "copies memory", "GB/s");
  return suspects.list();
}

std::string exclude_list(const std::vector<Suspect>& suspects) {
  std::vector<std::string> hosts;
  for (const Suspect& suspect : suspects) {
    hosts.insert(hosts.end(), suspect.hosts.begin(), suspect.hosts.end());
  }
  return compress_host_list(hosts);
}

std::string three_digits(double value) {
  const double magnitude = value > 0 ? std::floor(std::log10(value)) : 0;
  return fixed(value, static_cast<int>(std::clamp(2 - magnitude, 0.0, 9.0)));
}

}  // namespace ringtrain
