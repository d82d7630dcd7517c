#pragma once

#include <map>
#include <string>
#include <vector>

#include "ringtrain/device/operands.h"
#include "ringtrain/io/event_file.h"
#include "ringtrain/nn/examples.h"

namespace ringtrain {

Totals& operator+=(Totals& sum, const Totals& more);

/// One line of metrics.jsonl.
struct Measurement {
  enum class Split : uint8_t { train, eval };

  Split split = Split::eval;
  int64_t step = 0;
  Totals totals;
  Scalars extras;
  std::vector<std::vector<int64_t>> confusion;   ///< Images by label, and then by prediction
  TargetKind target_kind = TargetKind::classes;  ///< The data set's

  /// What training minimises, label smoothing included; in an evaluation, without smoothing.
  double loss() const;
  /// The loss, the metrics and the extras.
  Scalars scalars() const;
  std::string json() const;
  /// "step 938: loss 0.0712, accuracy 97.81% on 10,000 test images"
  std::string text() const;
};

/// An output folder's metrics.jsonl, and the same numbers for TensorBoard.
class MetricsLog {
 public:
  /// Drops torn lines, and those after `step`, which the run is about to write again.
  MetricsLog(const Path& folder, std::string problem, int64_t step);

  void append(const Measurement& measurement);
  /// Before a checkpoint, so that a crash of the node leaves no gap before it.
  void sync() const { sync_to_disk(path_); }
  /// One metric of every evaluation, by step.
  std::map<int64_t, double> history(const std::string& metric) const;

 private:
  Path path_;
  std::string problem_;
  EventFile train_events_;
  EventFile eval_events_;
  std::map<std::string, std::map<int64_t, double>> histories_;
};

}  // namespace ringtrain
