#pragma once

#include "ringtrain/data/problems/problems.h"

namespace ringtrain {

/// Classifies the images in a user's own HDF5 file.
Problem array_problem();

}  // namespace ringtrain
