#pragma once

#include "ringtrain/core/files.h"

namespace ringtrain {

/// Creates the file's folder and checks that the file can be written, so that a bad path is refused
/// before long work and not after it.
void prepare_to_write(const Path& path);

}  // namespace ringtrain
