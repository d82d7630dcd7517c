#include "ringtrain/bench/scaling_baseline.h"

#include "ringtrain/core/error.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

[[noreturn]] void refuse_as_different(const Path& path, const std::string& difference) {
  refuse("the baseline ", path.string(), " cannot be compared with this run: ", difference,
         ".\nGive the flags and the allocation that it had, or measure a new one.");
}

void compare_settings(const Path& path, const Json& saved, const ScalingResult& plan) {
  for (const auto& [name, value] : saved.get<std::map<std::string, std::string>>()) {
    const auto now = plan.settings.find(name);
    if (now != plan.settings.end() && now->second == value) continue;
    refuse_as_different(path, concat(name, " was ", value, " and is now ",
                                     now == plan.settings.end() ? "unknown" : now->second));
  }
  for (const auto& [name, value] : plan.settings) {
    if (!saved.contains(name)) refuse_as_different(path, concat("it does not give its ", name));
  }
}

BaselinePoint baseline_of(const Path& path, const Json& saved_points, const ScalingPoint& point) {
  for (const Json& saved : saved_points) {
    if (saved.at("mode").get<std::string>() != name_of(point.mode) ||
        saved.at("ranks") != point.ranks || saved.at("nodes") != point.nodes) {
      continue;
    }
    if (const auto batch = saved.at("global_batch_size").get<int64_t>();
        batch != point.global_batch_size) {
      refuse_as_different(path, concat("the global batch of ", point.describe(), " was ", batch,
                                       " and is now ", point.global_batch_size));
    }
    const auto throughput = saved.at("items_per_second").get<double>();
    if (throughput <= 0) continue;
    return {throughput, saved.value("compute_seconds", 0.0),
            saved.value("exposed_communication_seconds", 0.0)};
  }
  refuse_as_different(path, "it has no " + point.describe());
}

}  // namespace

void read_baseline(const Path& path, ScalingResult& plan) {
  try {
    const Json saved = parse_json_or_null(read_file(path));
    compare_settings(path, saved.at("settings"), plan);
    for (ScalingPoint& point : plan.points) {
      point.baseline = baseline_of(path, saved.at("points"), point);
    }
  } catch (const Json::exception&) {
    refuse(path.string(), " is not a result of 'ringtrain bench scaling'. Give the scaling.json ",
           "from its --output_dir, or what it printed with --json.");
  }
}

}  // namespace ringtrain
