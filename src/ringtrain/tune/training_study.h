#pragma once

#include "ringtrain/core/log.h"
#include "ringtrain/models/ranges.h"
#include "ringtrain/train/setup/settings.h"

/// The checks of a study of `train` that need no trial.
namespace ringtrain {

/// Returns the range without the hyperparameters that the run never reads or that --hparams sets,
/// and logs those. Refuses values that the run would refuse.
std::vector<Dimension> effective_dimensions(const HParamsRange& range,
                                            const TrainSettings& settings, const Features& features,
                                            Log& log);

/// The tag under which evaluations report the objective. Refuses any other, with the list.
std::string evaluation_tag(const std::string& objective, const std::string& problem,
                           const Features& features);

/// For stand-in features of a data set that does not exist yet: gives images the kind of targets
/// that --target_kind names, or else the one that has this objective.
void guess_target_kind(Features& features, const std::string& objective,
                       const TrainSettings& settings);

}  // namespace ringtrain
