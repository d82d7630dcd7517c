#include "ringtrain/train/metrics.h"

#include <cmath>

#include "ringtrain/core/text.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

std::string percent(double part, double whole) { return fixed(100 * part / whole, 2) + "%"; }

/// Zero where nothing was counted, as in scikit-learn.
double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

/// A model's own loss may differ from the one that fits the data set, as an autoencoder's does.
TargetKind kind_of(const Measurement& measurement) {
  if (measurement.totals.targets == 0) return TargetKind::classes;
  return target_kind_of(measurement.features) == TargetKind::multi_label ? TargetKind::multi_label
                                                                         : TargetKind::regression;
}

Scalars class_metrics(const Measurement& measurement) {
  const Totals& totals = measurement.totals;
  Scalars metrics{{"accuracy", totals.correct / totals.count},
                  {"accuracy_top5", totals.correct_top5 / totals.count},
                  {"neg_log_perplexity", -totals.cross_entropy / totals.count}};
  if (totals.sequences > 0) metrics.emplace_back("perplexity", measurement.perplexity());
  if (totals.sequences > 0 && !has_documents(measurement.features))
    metrics.emplace_back("accuracy_per_sequence", totals.correct_sequences / totals.sequences);
  return metrics;
}

Scalars multi_label_metrics(const Totals& totals) {
  const double hits = totals.true_positives;
  const double wrong = totals.false_positives + totals.false_negatives;
  return {{"accuracy_per_label", 1 - wrong / totals.targets},
          {"exact_match", totals.correct / totals.count},
          {"micro_precision", ratio(hits, hits + totals.false_positives)},
          {"micro_recall", ratio(hits, hits + totals.false_negatives)},
          {"micro_f1", ratio(2 * hits, 2 * hits + wrong)}};
}

Scalars regression_metrics(const Totals& totals) {
  return {{"rmse", std::sqrt(totals.squared_error / totals.targets)},
          {"mae", totals.absolute_error / totals.targets}};
}

/// The main metrics of regression or of labels, as in ", RMSE 0.1200, MAE 0.0900".
std::string headline(const Scalars& scalars) {
  std::string text;
  for (const auto& [name, value] : scalars) {
    if (name == "accuracy_per_label") text += ", accuracy per label " + percent(value, 1);
    if (name == "exact_match") text += ", exact match " + percent(value, 1);
    if (name == "micro_f1") text += ", micro F1 " + fixed(value, 4);
    if (name == "rmse") text += ", RMSE " + fixed(value, 4);
    if (name == "mae") text += ", MAE " + fixed(value, 4);
    if (name == "r2") text += ", R2 " + fixed(value, 4);
  }
  return text;
}

}  // namespace

Totals& operator+=(Totals& sum, const Totals& more) {
  sum.count += more.count;
  sum.objective += more.objective;
  sum.cross_entropy += more.cross_entropy;
  sum.correct += more.correct;
  sum.correct_top5 += more.correct_top5;
  sum.sequences += more.sequences;
  sum.correct_sequences += more.correct_sequences;
  sum.targets += more.targets;
  sum.squared_error += more.squared_error;
  sum.absolute_error += more.absolute_error;
  sum.true_positives += more.true_positives;
  sum.false_positives += more.false_positives;
  sum.false_negatives += more.false_negatives;
  return sum;
}

double Measurement::loss() const {
  const bool drop_smoothing = split == Split::eval && kind_of(*this) == TargetKind::classes;
  return (drop_smoothing ? totals.cross_entropy : totals.objective) / totals.count;
}

Scalars Measurement::scalars() const {
  const TargetKind kind = kind_of(*this);
  Scalars all = kind == TargetKind::classes       ? class_metrics(*this)
                : kind == TargetKind::multi_label ? multi_label_metrics(totals)
                                                  : regression_metrics(totals);
  all.emplace(all.begin(), "loss", loss());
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
  const std::string metrics = kind_of(*this) == TargetKind::classes
                                  ? ", accuracy " + percent(totals.correct, totals.count)
                                  : headline(scalars());
  const bool documents = has_documents(features);
  return concat(
      "step ", grouped(step), ": loss ", fixed(loss(), 4),
      documents ? ", perplexity " + fixed(perplexity(), 2) : "", metrics, " on ",
      counted(static_cast<int64_t>(totals.count), sequences ? "dev token" : "test image"),
      sequences && !documents
          ? concat(", ", percent(totals.correct_sequences, totals.sequences), " of sequences right")
          : "");
}

}  // namespace ringtrain
