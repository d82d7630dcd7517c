#include "ringtrain/train/output/metrics_log.h"

#include <cmath>

#include "ringtrain/io/json.h"

namespace ringtrain {

MetricsLog::MetricsLog(const Path& folder, std::string problem, int64_t step)
    : problem_(std::move(problem)),
      lines_(folder / "metrics.jsonl"),
      train_events_(folder, step + 1),
      eval_events_(folder / "eval", step + 1) {
  const std::string old = exists(lines_.path()) ? read_file(lines_.path()) : "";
  std::string kept;
  for (const std::string& line : split(old, '\n')) {
    const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!json.contains("step") || !json["step"].is_number() || json["step"] > step) continue;
    kept += line + '\n';
    if (json.value("split", Json()) != "eval") continue;
    for (const auto& [name, value] : json.items()) {
      histories_[name][json["step"]] = value.is_number() ? value.get<double>() : NAN;
    }
  }
  // Usually the file only has to be cut, which needs no free space.
  const auto unchanged = static_cast<size_t>(std::ranges::mismatch(kept, old).in1 - kept.begin());
  lines_ = AppendBuffer(lines_.path(), unchanged);
  lines_.add(kept.substr(unchanged));
}

void MetricsLog::add(const Measurement& measurement) {
  lines_.add(measurement.json() + '\n');
  Scalars scalars = measurement.scalars();
  if (measurement.split == Measurement::Split::train)
    return train_events_.add(measurement.step, scalars);
  for (auto& [name, value] : scalars) {
    histories_[name][measurement.step] = value;
    if (name != "loss") name = concat("metrics-", problem_, '/', name);
  }
  eval_events_.add(measurement.step, scalars);
}

void MetricsLog::flush() {
  lines_.flush();
  train_events_.flush();
  eval_events_.flush();
}

std::map<int64_t, double> MetricsLog::history(const std::string& metric) const {
  const auto found = histories_.find(metric);
  return found == histories_.end() ? std::map<int64_t, double>() : found->second;
}

}  // namespace ringtrain
