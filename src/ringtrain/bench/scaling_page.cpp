// ScalingResult as an HTML page.
#include <algorithm>
#include <functional>

#include "ringtrain/bench/scaling_result.h"
#include "ringtrain/core/text.h"
#include "ringtrain/html/page.h"
#include "ringtrain/html/plot.h"

namespace ringtrain {
namespace {

using Measure = std::function<double(const ScalingPoint&)>;

/// A series for each mode that was measured, each in its mode's colour.
void add_series(std::vector<Series>& all, const ScalingResult& result, const Measure& measure,
                const std::string& suffix = "", Series::Style style = Series::Style::line) {
  for (const Scaling mode : {Scaling::weak, Scaling::strong}) {
    Series series{
        .name = name_of(mode) + suffix, .style = style, .colour = mode == Scaling::weak ? 0 : 2};
    for (const ScalingPoint& point : result.points_of(mode)) {
      series.points.push_back({static_cast<double>(point.ranks), measure(point)});
    }
    if (!series.points.empty()) all.push_back(series);
  }
}

Html plot_over_ranks(const ScalingResult& result, const std::string& title, const Axis& y,
                     const std::vector<Series>& series) {
  Axis ranks{.label = "ranks", .logarithmic = true};
  for (const ScalingPoint& point : result.points_of(result.points[0].mode)) {
    ranks.ticks.push_back(point.ranks);
  }
  return line_plot(title, ranks, y, series);
}

/// The ideal, then what was measured.
std::vector<Series> against_ideal(const ScalingResult& result, const Measure& measure) {
  Series ideal{.name = "ideal", .style = Series::Style::guide};
  for (const ScalingPoint& point : result.points_of(result.points[0].mode)) {
    ideal.points.push_back(
        {static_cast<double>(point.ranks), measure(point) / result.efficiency(point)});
  }
  std::vector<Series> all{ideal};
  add_series(all, result, measure);
  return all;
}

Html throughput_plot(const ScalingResult& result) {
  std::vector<Series> series = against_ideal(result, &ScalingPoint::items_per_second);
  if (result.tolerance) {
    add_series(
        series, result, [](const ScalingPoint& point) { return point.baseline->items_per_second; },
        ", baseline", Series::Style::dashes);
  }
  return plot_over_ranks(result, "Throughput", {.label = result.unit + "/s", .logarithmic = true},
                         series);
}

Html efficiency_plot(const ScalingResult& result) {
  const auto percent = [&](const ScalingPoint& point) { return 100 * result.efficiency(point); };
  return plot_over_ranks(result, "Efficiency", {.label = "%", .from_zero = true},
                         against_ideal(result, percent));
}

Html peak_gemm_rate_plot(const ScalingResult& result) {
  std::vector<Series> series;
  add_series(series, result,
             [](const ScalingPoint& point) { return 100 * point.share_of_peak_gemm_rate(); });
  return plot_over_ranks(result, "Share of the peak GEMM rate",
                         {.label = "%", .ticks = {0, 20, 40, 60, 80, 100}}, series);
}

Html step_plot(const ScalingResult& result, Scaling mode) {
  std::vector<std::string> bars;
  std::vector<BarLayer> layers{{"compute"}, {"exposed communication"}};
  for (const ScalingPoint& point : result.points_of(mode)) {
    bars.push_back(concat(point.ranks));
    layers[0].values.push_back(1e3 * point.compute_seconds());
    layers[1].values.push_back(1e3 * point.exposed_seconds());
  }
  return bar_plot(concat("Step time in ", name_of(mode), " scaling"), "ranks", bars, "ms", layers);
}

Html rank_plot(const ScalingPoint& point) {
  std::vector<std::string> bars;
  std::vector<BarLayer> layers{{point.lagging ? "other ranks" : "no rank lags beyond the noise"},
                               {point.lagging ? "the slowest, on " + point.lagging->host : ""}};
  for (const RankTime& time : point.by_rank) {
    bars.push_back(concat(time.rank, " (", time.host, ')'));
    const bool is_slowest = point.lagging && time.rank == point.lagging->rank;
    layers[0].values.push_back(is_slowest ? 0 : 1e3 * time.compute_seconds);
    layers[1].values.push_back(is_slowest ? 1e3 * time.compute_seconds : 0);
  }
  return bar_plot("Compute time in " + point.describe(), "rank (host)", bars, "ms", layers);
}

Html settings_section(const ScalingResult& result, const ScalingPoint& largest) {
  std::vector<std::pair<std::string, std::string>> facts(result.settings.begin(),
                                                         result.settings.end());
  std::vector<std::string> hosts;
  for (const RankTime& time : largest.by_rank) {
    if (std::ranges::count(hosts, time.host) == 0) hosts.push_back(time.host);
  }
  facts.emplace_back("hosts", join(hosts, ", "));
  return element("h2", "Settings") + fact_list(facts);
}

}  // namespace

std::string ScalingResult::html() const {
  const ScalingPoint largest = points_of(points.at(0).mode).back();
  Html plots = throughput_plot(*this) + efficiency_plot(*this);
  Html tables;
  for (const Scaling mode : {Scaling::weak, Scaling::strong}) {
    if (points_of(mode).empty()) continue;
    plots += step_plot(*this, mode);
    tables += element("h2", heading(mode)) + html_table(table(mode)) +
              element("p", explain_efficiency(mode));
  }
  plots += peak_gemm_rate_plot(*this) + rank_plot(largest);
  const Html key = element(
      "p",
      "Efficiency is the throughput per rank, relative to the first row. The peak GEMM rate is a "
      "rank's FLOP/s in a large GEMM. Compute is the slowest rank's step time without "
      "communication, and exposed communication is the rest of a step. A rank is named as the "
      "slowest only if it still lagged behind its peers when it was timed again.");
  return html_page("Scaling of " + settings.at("workload"),
                   concat(grouped(parameters), " parameters in ", settings.at("precision"), " on ",
                          device, ". Measured by ringtrain ", version, " on ", date, '.'),
                   (tolerance ? ringtrain::verdict(passed(), verdict()) : Html()) +
                       plot_grid(plots) + tables + key + settings_section(*this, largest));
}

}  // namespace ringtrain
