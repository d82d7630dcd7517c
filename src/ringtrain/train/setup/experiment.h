#pragma once

#include <set>

#include "ringtrain/checkpoint/run_state.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/nn/model.h"
#include "ringtrain/nn/optimizer.h"
#include "ringtrain/train/setup/run_hparams.h"

namespace ringtrain {

/// Placeholder features for checks without the data. They are of the problem's kind, or else of the
/// kind that the model takes.
Features stand_in_features(const TrainSettings& settings);

/// Refuses a split that has no example for the model, or one that is too long for it. Warns of
/// conversations that are left out.
void check_lengths(Split& split, const char* name, const Model& model, Log& log);

/// can_read() for stored vocabularies, either of which may be empty.
bool can_read_stored(const std::string& model, const std::string& data);

/// Refuses data whose tokens mean something else to a model with this vocabulary, if it has one.
void check_tokenizer(const Dataset& dataset, const std::string& vocabulary,
                     const std::string& owner);

/// What the flags of `train` describe, checked against the data. It holds no weights yet.
struct Experiment {
  Experiment(const TrainSettings& settings, int ranks, Log& log);

  /// Takes over a checkpoint's progress, seed, batch size and batch plan. Refuses another model or
  /// data set, and names the difference. Logs any other changes that the user has made.
  void resume_from(const RunState& saved, const TrainSettings& settings, Log& log);

  Dataset dataset;
  RunState state;
  std::unique_ptr<Model> model;
  /// The hyperparameters that give the weights their shapes and meaning.
  std::set<std::string> architecture;

 private:
  /// The factor `cooldown` needs to know the last step.
  void define_last_step(const TrainSettings& settings, const RunState& begun);
};

}  // namespace ringtrain
