#pragma once

#include "ringtrain/data/problems/problems.h"

/// A data set's record of the flags and files that it was made from.
namespace ringtrain {

/// The record for these settings, as JSON.
std::string describe_sources(const std::string& problem, const DatagenSettings& settings);

/// Warns if the settings ask for something other than the stored data set was made from.
void warn_if_made_from_other_sources(const std::string& problem, const DatagenSettings& settings,
                                     Log& log);

}  // namespace ringtrain
