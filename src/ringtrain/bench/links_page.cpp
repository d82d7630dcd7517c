// LinksResult as an HTML page.
#include <cmath>
#include <numeric>

#include "ringtrain/bench/links_result.h"
#include "ringtrain/core/version.h"
#include "ringtrain/html/heat_map.h"
#include "ringtrain/html/page.h"
#include "ringtrain/html/plot.h"

namespace ringtrain {
namespace {

/// A link in one direction, and its place in a heat map.
struct PlacedLink {
  size_t row = 0;
  size_t column = 0;
  LinkTiming timing;
};

Html bandwidth_map(HeatMap map, const std::vector<PlacedLink>& links) {
  std::vector<double> all;
  all.reserve(links.size());
  for (const PlacedLink& link : links) all.push_back(link.timing.sending);
  const double typical = quantile(all, 0.75);
  map.good_end = three_digits(typical / 1e9) + " or more";
  map.bad_end = "0";
  for (const auto& [row, column, timing] : links) {
    map.cells.push_back(
        {row, column, 1 - timing.sending / typical, three_digits(timing.sending / 1e9)});
  }
  return heat_map(map);
}

Html latency_map(HeatMap map, const std::vector<PlacedLink>& links) {
  std::vector<double> all;
  all.reserve(links.size());
  for (const PlacedLink& link : links) all.push_back(link.timing.latency);
  // Healthy latencies differ by this much, with the number of switches on the way.
  const double healthy = 2 * quantile(all, 0.25);
  map.good_end = three_digits(healthy * 1e6) + " or less";
  map.bad_end = three_digits(healthy * 1e7) + " or more";
  for (const auto& [row, column, timing] : links) {
    map.cells.push_back(
        {row, column, std::log10(timing.latency / healthy), three_digits(timing.latency * 1e6)});
  }
  return heat_map(map);
}

/// Where several links share a cell, as the rails between two nodes do, it shows the worst.
Html heat_maps(const Diagnosis& diagnosis, bool between_nodes) {
  const ClusterLayout& layout = diagnosis.layout;
  const auto place = [&](int rank) -> size_t {
    const std::vector<int>& local = layout.node_of(rank).ranks;
    return between_nodes ? layout.ranks[rank].node : std::ranges::find(local, rank) - local.begin();
  };
  HeatMap map{.row_label = "from", .column_label = "to"};
  std::vector<PlacedLink> links;
  for (const LinkTiming& measured : diagnosis.links) {
    if (diagnosis.crosses_nodes(measured.ranks) != between_nodes) continue;
    for (const LinkTiming& link : {measured, measured.reversed()}) {
      const size_t row = place(link.ranks.first);
      links.push_back({row, place(link.ranks.second), link});
      map.names.resize(std::max(map.names.size(), row + 1));
    }
  }
  if (links.empty()) return {};
  for (size_t at = 0; at < map.names.size(); ++at) {
    map.names[at] =
        between_nodes ? layout.nodes[at].name : concat(layout.has_gpus ? "GPU " : "rank ", at);
  }
  const std::string where = between_nodes             ? "between nodes"
                            : layout.nodes.size() > 1 ? "within the worst node"
                                                      : "within the node";
  map.title = concat("Bandwidth ", where, ", in GB/s");
  const Html bandwidth = bandwidth_map(map, links);
  map.title = concat("Latency ", where, ", in microseconds");
  return bandwidth + latency_map(map, links);
}

Html rate_plot(const ClusterLayout& layout, const std::string& title, const std::string& unit,
               const std::vector<double>& rates, const std::vector<SlowRanks>& slow) {
  std::set<int> suspects;
  for (const SlowRanks& found : slow) suspects.insert(found.ranks.begin(), found.ranks.end());
  // A suspect among thousands of bars would be too thin to see, so the slowest ranks are shown.
  constexpr size_t max_bars = 64;
  std::vector<int> ranks(rates.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  if (ranks.size() > max_bars) {
    std::ranges::sort(ranks, {}, [&](int rank) { return rates[rank]; });
    ranks.resize(max_bars);
  }
  std::vector<std::string> bars;
  std::vector<BarLayer> layers{{"healthy"}, {"suspect"}};
  for (const int rank : ranks) {
    bars.push_back(concat(rank, " (", layout.node_of(rank).name, ')'));
    layers[0].values.push_back(suspects.contains(rank) ? 0 : rates[rank] / 1e9);
    layers[1].values.push_back(suspects.contains(rank) ? rates[rank] / 1e9 : 0);
  }
  return bar_plot(
      ranks.size() < rates.size() ? concat(title, " of the ", max_bars, " slowest ranks") : title,
      "rank (node)", bars, unit, layers);
}

}  // namespace

std::string LinksResult::html() const {
  const ClusterLayout& layout = diagnosis.layout;
  const Html plots =
      heat_maps(diagnosis, true) + heat_maps(diagnosis, false) +
      rate_plot(layout, "GEMM rate", "GFLOP/s in " + precision, diagnosis.gemm_rates,
                diagnosis.slow_gemms) +
      rate_plot(layout, "Memory bandwidth", "GB/s", diagnosis.memory_rates, diagnosis.slow_memory);
  const Html key = element(
      "p",
      "In a heat map, a dark row is a slow sender and a dark column is a slow receiver. An empty "
      "cell was not measured. In the table, a link's figure is the median over the node's healthy "
      "partners, and the GEMM rate and the memory bandwidth are those of its slowest rank.");
  return html_page("Links and devices",
                   concat(summary(), ". Measured by ringtrain ", version(), " on ", date, '.'),
                   ringtrain::verdict(suspects.empty(), verdict()) + plot_grid(plots) + key +
                       html_table(table(true)));
}

}  // namespace ringtrain
