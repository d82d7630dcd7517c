#include "ringtrain/bench/scaling_result.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/text.h"
#include "ringtrain/io/json.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

std::string signed_percent(double share) {
  return concat(std::showpos, std::lround(100 * share), '%');
}

std::string milliseconds(double seconds) { return fixed(1e3 * seconds, 2); }

Json json_of(const ScalingPoint& point, double efficiency, std::optional<LossCause> cause) {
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
            {"slowest_host", point.slowest().host},
            {"lagging_rank", point.lagging ? Json(point.lagging->rank) : Json()},
            {"lagging_host", point.lagging ? Json(point.lagging->host) : Json()},
            {"loss_cause", nullptr}};
  if (cause) json["loss_cause"] = cause == LossCause::compute ? "compute" : "communication";
  if (point.baseline) json["baseline_items_per_second"] = point.baseline->items_per_second;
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

std::optional<LossCause> ScalingResult::loss_cause(const ScalingPoint& point) const {
  constexpr double good_efficiency = 0.9;
  double compute = 0;
  double exposed = 0;
  if (has_slowed(point)) {
    compute = point.baseline->compute_seconds;
    exposed = point.baseline->exposed_seconds;
  } else if (efficiency(point) < good_efficiency) {
    // The two parts of the step that perfect scaling would give.
    const ScalingPoint& first = *std::ranges::find(points, point.mode, &ScalingPoint::mode);
    const double scale = point.step_seconds * efficiency(point) / first.step_seconds;
    compute = scale * first.compute_seconds();
    exposed = scale * first.exposed_seconds();
  } else {
    return std::nullopt;
  }
  return point.exposed_seconds() - exposed > point.compute_seconds() - compute
             ? LossCause::communication
             : LossCause::compute;
}

std::string ScalingResult::explain_loss(const ScalingPoint& point) const {
  const std::string lagging =
      point.lagging ? concat(describe_rank(point.lagging->rank, point.lagging->host), " computes ",
                             percent(point.lagging->lag), " longer than its peers.")
                    : "";
  if (loss_cause(point) == LossCause::communication) {
    return concat("The loss comes mostly from communication, which is exposed for ",
                  percent(point.exposed_seconds() / point.step_seconds),
                  " of a step. 'ringtrain bench links' finds a slow link.",
                  point.lagging ? " Also, " + lagging : "");
  }
  return concat("The loss comes mostly from compute",
                point.lagging ? ": " + lagging : ", and no rank lags behind the others.");
}

std::string ScalingResult::explain_efficiency(Scaling mode) const {
  const ScalingPoint last = points_of(mode).back();
  // The verdict explains a point that has fallen below the baseline.
  if (has_slowed(last) || !loss_cause(last)) return "";
  return concat("On ", counted(last.ranks, "rank"), " the efficiency is ",
                percent(efficiency(last)), ". ", explain_loss(last));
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
    text += concat("\n  ", point.describe(), ": ", signed_percent(point.change()), ". ",
                   explain_loss(point));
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
    const auto& lagging = point.lagging;
    rows.push_back({concat(point.ranks), concat(point.nodes),
                    grouped(std::llround(point.items_per_second())), percent(efficiency(point)),
                    percent(point.share_of_peak_gemm_rate()), milliseconds(point.step_seconds),
                    milliseconds(point.compute_seconds()), milliseconds(point.exposed_seconds()),
                    lagging ? concat(describe_rank(lagging->rank, lagging->host), ' ',
                                     signed_percent(lagging->lag))
                            : "-"});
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
    if (points_of(mode).empty()) continue;
    parts.push_back(heading(mode) + '\n' + aligned(table(mode)));
    if (const std::string loss = explain_efficiency(mode); !loss.empty())
      parts.back() += '\n' + loss;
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
    json["points"].push_back(json_of(point, efficiency(point), loss_cause(point)));
  }
  return to_text(json);
}

}  // namespace ringtrain
