#include "ringtrain/train/metrics.h"

#include <cmath>

#include "ringtrain/core/text.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

std::string percent(double part, double whole) { return fixed(100 * part / whole, 2) + "%"; }

}  // namespace

Totals& operator+=(Totals& sum, const Totals& more) {
  sum.count += more.count;
  sum.objective += more.objective;
  sum.cross_entropy += more.cross_entropy;
  sum.correct += more.correct;
  sum.correct_top5 += more.correct_top5;
  sum.sequences += more.sequences;
  sum.correct_sequences += more.correct_sequences;
  return sum;
}

double Measurement::loss() const {
  return (split == Split::train ? totals.objective : totals.cross_entropy) / totals.count;
}

Scalars Measurement::scalars() const {
  Scalars all{{"loss", loss()},
              {"accuracy", totals.correct / totals.count},
              {"accuracy_top5", totals.correct_top5 / totals.count},
              {"neg_log_perplexity", -totals.cross_entropy / totals.count}};
  if (totals.sequences > 0)
    all.emplace_back("accuracy_per_sequence", totals.correct_sequences / totals.sequences);
  all.insert(all.end(), extras.begin(), extras.end());
  return all;
}

std::string Measurement::json() const {
  Json line{{"step", step},
            {"split", split == Split::train ? "train" : "eval"},
            {"count", static_cast<int64_t>(totals.count)}};
  for (const auto& [name, value] : scalars()) line[name] = value;
  if (!confusion.empty()) line["confusion"] = confusion;
  return to_text(line);
}

std::string Measurement::text() const {
  const bool sequences = totals.sequences > 0;
  return concat("step ", grouped(step), ": loss ", fixed(loss(), 4), ", accuracy ",
                percent(totals.correct, totals.count), " on ",
                counted(static_cast<int64_t>(totals.count), sequences ? "dev token" : "test image"),
                sequences ? concat(", ", percent(totals.correct_sequences, totals.sequences),
                                   " of sequences right")
                          : "");
}

MetricsLog::MetricsLog(const Path& folder, std::string problem, int64_t step)
    : path_(folder / "metrics.jsonl"),
      problem_(std::move(problem)),
      train_events_(folder, step + 1),
      eval_events_(folder / "eval", step + 1) {
  std::string kept;
  for (const std::string& line : split(exists(path_) ? read_file(path_) : "", '\n')) {
    const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!json.contains("step") || !json["step"].is_number() || json["step"] > step) continue;
    kept += line + '\n';
    if (json.value("split", Json()) != "eval") continue;
    for (const auto& [name, value] : json.items()) {
      histories_[name][json["step"]] = value.is_number() ? value.get<double>() : NAN;
    }
  }
  write_file(path_, kept);
}

void MetricsLog::append(const Measurement& measurement) {
  append_to_file(path_, measurement.json() + '\n');
  Scalars scalars = measurement.scalars();
  if (measurement.split == Measurement::Split::train)
    return train_events_.append(measurement.step, scalars);
  for (auto& [name, value] : scalars) {
    histories_[name][measurement.step] = value;
    if (name != "loss") name = concat("metrics-", problem_, '/', name);
  }
  eval_events_.append(measurement.step, scalars);
}

std::map<int64_t, double> MetricsLog::history(const std::string& metric) const {
  const auto found = histories_.find(metric);
  return found == histories_.end() ? std::map<int64_t, double>() : found->second;
}

}  // namespace ringtrain
