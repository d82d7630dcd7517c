#pragma once

#include <set>

#include "ringtrain/checkpoint/run_state.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/nn/model.h"
#include "ringtrain/nn/optimizer.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// The model's set with the user's changes. Refuses wrong names and values without needing the
/// data.
HParams resolve_hparams(const TrainSettings& settings, Log& log);
/// The same without warnings.
HParams resolve_hparams(const TrainSettings& settings);

/// Placeholder features for checks without the data. They are of the problem's kind, or else of the
/// kind that the model takes.
Features stand_in_features(const TrainSettings& settings);

/// What the flags of `train` describe, checked against the data. It holds no weights yet.
struct Experiment {
  Experiment(const TrainSettings& settings, int ranks);

  /// Takes over a checkpoint's progress, seed and batch size. Refuses another model or data set,
  /// and names the difference. Logs any other changes that the user has made.
  void resume_from(const RunState& saved, const TrainSettings& settings, Log& log);

  Dataset dataset;
  RunState state;
  std::unique_ptr<Model> model;
  /// The hyperparameters that give the weights their shapes and meaning.
  std::set<std::string> architecture;
};

}  // namespace ringtrain
