#pragma once

#include <span>

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

/// Returns the shared library built from a folder's C++ sources, or an empty path if it has none.
/// Compiles only if the sources or ringtrain's headers have changed. `files` lists the whole
/// folder.
Path compile_folder(const Path& folder, std::span<const Path> files, Log& log);

}  // namespace ringtrain
