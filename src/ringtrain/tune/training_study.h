#pragma once

#include "ringtrain/core/log.h"
#include "ringtrain/models/ranges.h"
#include "ringtrain/train/setup/settings.h"

/// What can be known of a study of `train` before its first trial.
namespace ringtrain {

/// The range, less what the run would never read and what --hparams fixes, which it reports.
/// Refuses values that the run would refuse.
std::vector<Dimension> effective_dimensions(const HParamsRange& range,
                                            const TrainSettings& settings, const Features& features,
                                            Log& log);

/// The tag under which evaluations report the objective. Refuses any other, with the list.
std::string evaluation_tag(const std::string& objective, const std::string& problem,
                           const Features& features);

}  // namespace ringtrain
