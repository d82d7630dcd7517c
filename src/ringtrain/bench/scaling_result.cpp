#include "ringtrain/bench/scaling_result.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "ringtrain/core/text.h"
#include "ringtrain/io/json.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

std::string percent(double share) { return fixed(100 * share, 0) + '%'; }

std::string signed_percent(double share) {
  return concat(std::showpos, std::lround(100 * share), '%');
}

std::string milliseconds(double seconds) { return fixed(1e3 * seconds, 2); }

/// Aligns the columns to the right, except the last one, which is text.
std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::string> lines(rows.size());
  const size_t last = rows[0].size() - 1;
  for (size_t column = 0; column <= last; ++column) {
    size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row[column].size());
    for (size_t row = 0; row < rows.size(); ++row) {
      lines[row] += concat("  ", std::setw(column == last ? 0 : width), rows[row][column]);
    }
  }
  return join(lines, "\n");
}

Json json_of(const ScalingPoint& point, double efficiency) {
  Json json{{"mode", name_of(point.mode)},
            {"ranks", point.ranks},
            {"nodes", point.nodes},
            {"global_batch_size", point.global_batch_size},
            {"steps", point.steps},
            {"step_seconds", point.step_seconds},
            {"fastest_step_seconds", point.fastest_step_seconds},
            {"items_per_second", point.items_per_second()},
            {"efficiency", efficiency},
            {"flops_per_step", point.flops_per_step},
            {"gemm_flops_per_second", point.gemm_flops_per_second},
            {"share_of_ceiling", point.share_of_peak_gemm_rate()},
            {"compute_seconds", point.compute_seconds()},
            {"exposed_communication_seconds", point.exposed_seconds()},
            {"slowest_rank", point.slowest().rank},
            {"slowest_host", point.slowest().host}};
  if (point.baseline_items_per_second) {
    json["baseline_items_per_second"] = *point.baseline_items_per_second;
  }
  for (const auto& [rank, host, seconds] : point.by_rank) {
    json["by_rank"].push_back({{"rank", rank}, {"host", host}, {"compute_seconds", seconds}});
  }
  return json;
}

}  // namespace

std::string name_of(Scaling mode) { return mode == Scaling::weak ? "weak" : "strong"; }

std::string ScalingPoint::describe() const {
  return concat(name_of(mode), " scaling on ", counted(ranks, "rank"), " (", counted(nodes, "node"),
                ')');
}

const RankTime& ScalingPoint::slowest() const {
  return *std::ranges::max_element(by_rank, {}, &RankTime::compute_seconds);
}

double ScalingPoint::slowest_lag() const {
  std::vector<RankTime> sorted = by_rank;
  std::ranges::sort(sorted, {}, &RankTime::compute_seconds);
  return sorted.back().compute_seconds / sorted[(sorted.size() - 1) / 2].compute_seconds - 1;
}

// Without communication a rank may take longer, through noise or because it then updates every
// weight itself.
double ScalingPoint::compute_seconds() const {
  return std::min(slowest().compute_seconds, step_seconds);
}

std::vector<ScalingPoint> ScalingResult::points_of(Scaling mode) const {
  std::vector<ScalingPoint> chosen = points;
  std::erase_if(chosen, [&](const ScalingPoint& point) { return point.mode != mode; });
  return chosen;
}

double ScalingResult::efficiency(const ScalingPoint& point) const {
  const ScalingPoint& first = *std::ranges::find(points, point.mode, &ScalingPoint::mode);
  return point.items_per_second() / point.ranks / (first.items_per_second() / first.ranks);
}

bool ScalingResult::has_slowed(const ScalingPoint& point) const {
  return tolerance && point.change() < -*tolerance;
}

bool ScalingResult::passed() const {
  return std::ranges::none_of(points, [&](const ScalingPoint& point) { return has_slowed(point); });
}

std::string ScalingResult::verdict() const {
  const std::string limit = concat("more than ", 100 * tolerance.value(), "% below the baseline's");
  if (passed()) return "Passed: no throughput is " + limit + '.';
  std::string text = "Failed: throughput is " + limit + " in";
  for (const ScalingPoint& point : points) {
    if (!has_slowed(point)) continue;
    text += concat("\n  ", point.describe(), ": ", signed_percent(point.change()),
                   ". The slowest is ", describe_rank(point.slowest().rank, point.slowest().host),
                   ", and ", percent(point.exposed_seconds() / point.step_seconds),
                   " of a step is exposed communication.");
  }
  return text;
}

std::string ScalingResult::heading(Scaling mode) const {
  const ScalingPoint& first = *std::ranges::find(points, mode, &ScalingPoint::mode);
  if (mode == Scaling::strong) {
    return concat("Strong scaling: ", grouped(first.global_batch_size), ' ', unit, " in total");
  }
  return concat("Weak scaling: ", grouped(first.global_batch_size / first.ranks), ' ', unit,
                " per rank");
}

std::vector<std::vector<std::string>> ScalingResult::table(Scaling mode) const {
  std::vector<std::vector<std::string>> rows{{"ranks", "nodes", unit + "/s", "efficiency",
                                              "of peak GEMM", "step ms", "compute ms", "exposed ms",
                                              "slowest"}};
  constexpr int baseline_column = 3;
  if (tolerance) rows[0].insert(rows[0].begin() + baseline_column, "vs baseline");
  for (const ScalingPoint& point : points_of(mode)) {
    const std::string lag = point.ranks > 1 ? " " + signed_percent(point.slowest_lag()) : "";
    rows.push_back({concat(point.ranks), concat(point.nodes),
                    grouped(std::llround(point.items_per_second())), percent(efficiency(point)),
                    percent(point.share_of_peak_gemm_rate()), milliseconds(point.step_seconds),
                    milliseconds(point.compute_seconds()), milliseconds(point.exposed_seconds()),
                    describe_rank(point.slowest().rank, point.slowest().host) + lag});
    if (tolerance) {
      rows.back().insert(rows.back().begin() + baseline_column, signed_percent(point.change()));
    }
  }
  return rows;
}

std::string ScalingResult::text() const {
  std::vector<std::string> parts{
      concat(settings.at("workload"), " in ", settings.at("precision"), " on ", device)};
  for (const Scaling mode : {Scaling::weak, Scaling::strong}) {
    if (!points_of(mode).empty()) parts.push_back(heading(mode) + '\n' + aligned(table(mode)));
  }
  if (tolerance) parts.push_back(verdict());
  return join(parts, "\n\n");
}

std::string ScalingResult::json() const {
  Json json{{"settings", settings}, {"device", device}, {"unit", unit},
            {"version", version},   {"date", date},     {"parameters", parameters}};
  if (tolerance) {
    json["tolerance"] = *tolerance;
    json["passed"] = passed();
  }
  for (const ScalingPoint& point : points) {
    json["points"].push_back(json_of(point, efficiency(point)));
  }
  return to_text(json);
}

}  // namespace ringtrain
