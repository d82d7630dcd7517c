#include "ringtrain/train/output/metrics_log.h"

#include <cmath>

#include "ringtrain/io/json.h"

namespace ringtrain {

MetricsLog::MetricsLog(const Path& folder, std::string problem, int64_t step)
    : problem_(std::move(problem)),
      lines_(folder / "metrics.jsonl"),
      train_events_(folder, step + 1),
      eval_events_(folder / "eval", step + 1) {
  // Usually the file only has to be cut, which needs no free space.
  std::error_code missing;
  const uintmax_t size = file_size(lines_.path(), missing);
  uintmax_t unchanged = 0;
  std::optional<std::string> rest;
  for_each_log_line(lines_.path(), [&](std::string_view line) {
    const Json json = parse_json_or_null(line);
    const bool is_kept = json.contains("step") && json["step"].is_number() && json["step"] <= step;
    if (!rest && (!is_kept || unchanged + line.size() == size)) rest.emplace();
    if (!is_kept) return;
    if (rest) {
      rest->append(line) += '\n';
    } else {
      unchanged += line.size() + 1;
    }
    if (json.value("split", Json()) != "eval") return;
    for (const auto& [name, value] : json.items()) {
      histories_[name][json["step"]] = value.is_number() ? value.get<double>() : NAN;
    }
  });
  lines_ = AppendBuffer(lines_.path(), unchanged);
  lines_.add(rest.value_or(""));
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
