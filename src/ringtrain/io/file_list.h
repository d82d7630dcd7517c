#pragma once

#include <vector>

#include "ringtrain/core/files.h"

namespace ringtrain {

/// The files that a flag names: one file, the files in a folder, those that match a pattern such as
/// "part-*.txt", or several of these with commas between them. A folder's or a pattern's files are
/// sorted by name, and hidden ones are left out. Refuses a name that gives no file.
std::vector<Path> list_files(const std::string& flag, const Path& files);

}  // namespace ringtrain
