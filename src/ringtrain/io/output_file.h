#pragma once

#include "ringtrain/core/files.h"

namespace ringtrain {

/// For a result that is written after long work: makes its folder, and refuses now what
/// write_file() could not do then.
void prepare_to_write(const Path& path);

}  // namespace ringtrain
