#include "ringtrain/bench/links_result.h"

#include "ringtrain/core/quoting.h"
#include "ringtrain/core/version.h"
#include "ringtrain/io/json.h"
#include "ringtrain/job/host_list.h"

namespace ringtrain {
namespace {

/// The figures of a row of the table, by column. A cell shows the median of its figures.
using Figures = std::array<std::vector<double>, 6>;

std::vector<Figures> figures_by_node(const Diagnosis& diagnosis, const std::set<int>& suspected) {
  const ClusterLayout& layout = diagnosis.layout;
  std::vector<Figures> nodes(layout.nodes.size());
  // A suspect's links would make its healthy partners look slow, so they count only if a node has
  // no others.
  std::vector<Figures> with_suspects(nodes.size());
  for (const LinkTiming& measured : diagnosis.links) {
    for (const LinkTiming& link : {measured, measured.reversed()}) {
      const int node = layout.ranks[link.ranks.first].node;
      if (!diagnosis.crosses_nodes(link.ranks)) {
        nodes[node][3].push_back(link.sending / 1e9);
        continue;
      }
      Figures& own =
          (suspected.contains(layout.ranks[link.ranks.second].node) ? with_suspects : nodes)[node];
      own[0].push_back(link.sending / 1e9);
      own[1].push_back(link.receiving / 1e9);
      own[2].push_back(link.latency * 1e6);
    }
  }
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (nodes[node][0].empty()) std::copy_n(with_suspects[node].begin(), 3, nodes[node].begin());
    const auto slowest = [&](const std::vector<double>& rates) {
      return rates[std::ranges::min(layout.nodes[node].ranks, {},
                                    [&](int rank) { return rates[rank]; })];
    };
    nodes[node][4] = {slowest(diagnosis.gemm_rates) / 1e9};
    nodes[node][5] = {slowest(diagnosis.memory_rates) / 1e9};
  }
  return nodes;
}

std::vector<std::string> row_of(const std::string& name, const Figures& figures,
                                const std::string& verdict) {
  std::vector<std::string> row{name};
  for (const std::vector<double>& values : figures) {
    row.push_back(values.empty() ? "-" : three_digits(median(values)));
  }
  row.push_back(verdict);
  return row;
}

void drop_empty_columns(std::vector<std::vector<std::string>>& rows) {
  for (size_t column = rows[0].size(); column-- > 0;) {
    const auto is_empty = [&](const auto& row) { return row[column] == "-"; };
    if (!std::all_of(rows.begin() + 1, rows.end(), is_empty)) continue;
    for (auto& row : rows) row.erase(row.begin() + static_cast<int64_t>(column));
  }
}

const char* route_of(const ClusterLayout& layout) { return layout.has_gpus ? "NCCL" : "MPI"; }

Json json_of_pairs(const Diagnosis& diagnosis) {
  Json pairs = Json::array();
  for (const LinkTiming& measured : diagnosis.links) {
    for (const auto& [ranks, sending, receiving, latency] : {measured, measured.reversed()}) {
      pairs.push_back({{"from", diagnosis.layout.node_of(ranks.first).name},
                       {"to", diagnosis.layout.node_of(ranks.second).name},
                       {"from_rank", ranks.first},
                       {"to_rank", ranks.second},
                       {"bytes_per_second", sending},
                       {"latency_seconds", latency}});
    }
  }
  return pairs;
}

Json json_of_suspects(const std::vector<Suspect>& suspects) {
  Json list = Json::array();
  for (const auto& [kind, hosts, peer, ranks, reason] : suspects) {
    for (size_t at = 0; at < hosts.size(); ++at) {
      list.push_back({{"host", hosts[at]},
                      {"kind", kind},
                      {"reason", reason},
                      {"peer", peer.empty() ? Json() : Json(at == 0 ? peer : hosts[0])},
                      {"ranks", hosts.size() > 1 ? std::vector{ranks[at]} : ranks}});
    }
  }
  return list;
}

/// What a pass does not vouch for.
std::string gaps_in(const ClusterLayout& layout) {
  if (layout.nodes.size() == 1) return " The job has one node, so the network was not tested.";
  std::string gaps;
  if (layout.nodes.size() == 2) {
    gaps = " Two nodes cannot show a link that is slow in both directions.";
  }
  const std::vector<std::string> alone = layout.nodes_without_peers();
  if (alone.empty()) return gaps;
  return concat(gaps, " The devices of ", compress_host_list(alone),
                " were not compared with other nodes, which have another model or other numbers "
                "of ranks or threads.");
}

}  // namespace

std::string LinksResult::summary() const {
  const ClusterLayout& layout = diagnosis.layout;
  std::string job = concat(counted(std::ssize(layout.ranks), "rank"), " on ",
                           counted(std::ssize(layout.nodes), "node"));
  if (diagnosis.links.empty()) return job;
  return concat(job, ", ", counted(std::ssize(diagnosis.links), "pair"), " measured over ",
                route_of(layout), " in ", counted(diagnosis.rounds, "round"));
}

std::string LinksResult::verdict() const {
  if (suspects.empty()) {
    if (diagnosis.layout.ranks.size() == 1) {
      return "One rank has no peers to be compared with. Start this under srun or mpirun.";
    }
    return concat("Passed: nothing is more than ", percent(settings.tolerance),
                  " slower than its peers.", gaps_in(diagnosis.layout));
  }
  std::string text = concat("Failed: ", counted(std::ssize(suspects), "suspect"), ", confirmed by ",
                            Retest::repeats, " more measurements.");
  for (const Suspect& suspect : suspects) text += concat("\n  ", suspect.reason, '.');
  return concat(text, "\nTo keep jobs away from them, pass this to sbatch: ", "--exclude=",
                shell_quoted(exclude_list(suspects)));
}

std::vector<std::vector<std::string>> LinksResult::table(bool in_full) const {
  constexpr size_t max_rows = 32;
  const ClusterLayout& layout = diagnosis.layout;
  std::map<int, std::set<std::string>> kinds;
  std::set<int> suspected;
  for (const Suspect& suspect : suspects) {
    for (const int rank : suspect.ranks) {
      kinds[layout.ranks[rank].node].insert(suspect.kind);
      if (suspect.kind != "pair") suspected.insert(layout.ranks[rank].node);
    }
  }
  std::vector<std::vector<std::string>> rows{{"node", "send GB/s", "receive GB/s", "latency us",
                                              "within GB/s", "GEMM GFLOP/s", "memory GB/s",
                                              "suspect"}};
  const std::vector<Figures> figures = figures_by_node(diagnosis, suspected);
  Figures others;
  for (int node = 0; node < std::ssize(figures); ++node) {
    if (in_full || figures.size() <= max_rows || kinds.contains(node)) {
      const auto found = kinds.contains(node) ? kinds[node] : std::set<std::string>();
      rows.push_back(row_of(layout.nodes[node].name, figures[node],
                            join(std::vector(found.begin(), found.end()), ", ")));
      continue;
    }
    for (size_t column = 0; column < others.size(); ++column) {
      if (!figures[node][column].empty()) others[column].push_back(median(figures[node][column]));
    }
  }
  if (const int64_t count = std::ssize(others.back()); count > 0) {
    rows.push_back(row_of(counted(count, "healthy node"), others, ""));
  }
  drop_empty_columns(rows);
  return rows;
}

std::string LinksResult::text() const {
  return concat(summary(), "\n\n", aligned(table(false)), "\n\n", verdict());
}

std::string LinksResult::json() const {
  const ClusterLayout& layout = diagnosis.layout;
  Json ranks = Json::array();
  for (int rank = 0; rank < std::ssize(layout.ranks); ++rank) {
    ranks.push_back({{"rank", rank},
                     {"host", layout.node_of(rank).name},
                     {"device", layout.ranks[rank].device},
                     {"gemm_flops_per_second", diagnosis.gemm_rates[rank]},
                     {"memory_bytes_per_second", diagnosis.memory_rates[rank]}});
  }
  return to_text({{"version", version()},
                  {"date", date},
                  {"route", route_of(layout)},
                  {"precision", precision},
                  {"tolerance", settings.tolerance},
                  {"rounds", diagnosis.rounds},
                  {"seconds", seconds},
                  {"suspects", json_of_suspects(suspects)},
                  {"exclude", exclude_list(suspects)},
                  {"ranks", ranks},
                  {"pairs", json_of_pairs(diagnosis)}});
}

}  // namespace ringtrain
