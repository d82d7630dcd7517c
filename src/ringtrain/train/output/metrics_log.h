#pragma once

#include <map>

#include "ringtrain/io/append_buffer.h"
#include "ringtrain/io/event_file.h"
#include "ringtrain/train/metrics.h"

namespace ringtrain {

/// An output folder's metrics.jsonl, and the same numbers for TensorBoard. Only flush() writes.
class MetricsLog {
 public:
  /// Drops torn lines, and those after `step`, which the run is about to write again.
  MetricsLog(const Path& folder, std::string problem, int64_t step);

  void add(const Measurement& measurement);
  /// After a WriteError, the next call writes what is missing.
  void flush();
  /// Before a checkpoint, so that a crash of the node leaves no gap before it.
  void sync() const { sync_to_disk(lines_.path()); }
  /// One metric of every evaluation, by step.
  std::map<int64_t, double> history(const std::string& metric) const;

 private:
  std::string problem_;
  AppendBuffer lines_;
  EventFile train_events_;
  EventFile eval_events_;
  std::map<std::string, std::map<int64_t, double>> histories_;
};

}  // namespace ringtrain
