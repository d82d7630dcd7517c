#pragma once

#include <cstdint>
#include <vector>

#include "ringtrain/core/files.h"

namespace ringtrain {

enum class Subfolders : uint8_t { refuse, enter };

/// The files that a flag names: one file, the files in a folder, those that match a pattern such as
/// "part-*.txt", or several of these with commas between them. A folder's or a pattern's files are
/// sorted by name, and hidden ones are left out. Refuses a name that gives no file.
std::vector<Path> list_files(const std::string& flag, const Path& files,
                             Subfolders subfolders = Subfolders::refuse);

/// For joining names into such a list: it protects the commas in the name of an existing file.
std::string as_list_item(const std::string& files);

}  // namespace ringtrain
