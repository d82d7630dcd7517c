#pragma once

#include <functional>

#include "ringtrain/core/hparams.h"
#include "ringtrain/core/registry.h"
#include "ringtrain/nn/model.h"

namespace ringtrain {

struct ModelDefinition {
  std::string summary;
  std::string default_hparams_set;
  /// Reads the hyperparameters that the model needs; refuses features that it cannot take.
  std::function<std::unique_ptr<Model>(const HParams&, const Features&)> make;
  /// A run cannot resume with other values of these. That holds for every hyperparameter that
  /// `make` reads, except for real numbers, which are usually dropout rates.
  std::vector<std::string> architectural_reals{};
};

struct HParamsSet {
  std::string model;
  std::string summary;
  HParams hparams;
};

Registry<ModelDefinition>& models();
Registry<HParamsSet>& hparams_sets();

/// What every set builds on: batching, the optimizer and the schedule.
HParams training_hparams();

/// Lowers a `sequence_length` that the user has not chosen to what the model takes, and makes such
/// a `batch_size` a whole number of windows.
void fit_default_lengths(HParams& hparams);

}  // namespace ringtrain
