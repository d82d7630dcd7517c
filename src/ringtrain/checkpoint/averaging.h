#pragma once

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

/// Writes the mean of the weights in a run's newest `count` checkpoints to another folder, as a
/// checkpoint without optimizer state. Returns its path.
Path average_checkpoints(const Path& run, int64_t count, const Path& destination, Log& log);

}  // namespace ringtrain
