#pragma once

#include <string>
#include <vector>

#include "ringtrain/train/setup/settings.h"

/// The hyperparameters of a run, from its set, its pretrained model, its problem and its flags.
namespace ringtrain {

/// Stores the model that --pretrained names, and takes --model from it.
void adopt_pretrained(TrainSettings& settings, Pretrained pretrained);

std::string set_name(const TrainSettings& settings);

/// The model's set with the user's changes. Refuses wrong names and values without needing the
/// data.
HParams resolve_hparams(const TrainSettings& settings, Log& log);
/// The same without warnings.
HParams resolve_hparams(const TrainSettings& settings);

}  // namespace ringtrain
