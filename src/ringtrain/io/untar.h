#pragma once

#include <span>
#include <string>

#include "ringtrain/core/files.h"

namespace ringtrain {

/// Extracts these files of a tar archive into a folder, under their paths in the archive. They
/// appear only after the whole archive has been read and found valid.
void untar(const Path& archive, std::span<const std::string> members, const Path& folder);

}  // namespace ringtrain
