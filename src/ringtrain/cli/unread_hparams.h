#pragma once

#include <set>
#include <string>

#include "ringtrain/models/registry.h"

namespace ringtrain {

/// The values of a set that no training run reads, unless the user changes the set. They are found
/// by constructing the model, the optimizer and the schedule, and recording what those read.
/// Throws an InputError with the reason if one of them cannot be constructed.
std::set<std::string> unread_hparams(const HParamsSet& set);

}  // namespace ringtrain
