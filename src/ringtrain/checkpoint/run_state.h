#pragma once

#include <string>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/core/hparams.h"
#include "ringtrain/data/batch_plan.h"
#include "ringtrain/device/operands.h"

namespace ringtrain {

/// Everything in a checkpoint except its arrays: the run's settings and its progress.
struct RunState {
  std::string problem;
  std::string model;
  std::string hparams_set;
  HParams hparams;
  Features features;
  Path data_dir;
  std::string data_fingerprint;
  std::string vocabulary_fingerprint;
  int64_t seed = 0;
  int64_t global_batch_size = 0;
  DType precision = DType::fp32;

  int64_t step = 0;
  PlanPosition position;
  Totals unreported;  ///< Sums over the steps since the last line in metrics.jsonl

  std::string pretrained{};          ///< The --pretrained that the run began with, if any
  std::string frozen_fingerprint{};  ///< Of the frozen weights, if the model has any
  /// One for each stream of the batch plan, or none for a BatchPlan. They sum to `position.offset`.
  std::vector<int64_t> stream_offsets{};

  std::string json() const;
  static RunState from_json(const std::string& text);
};

}  // namespace ringtrain
