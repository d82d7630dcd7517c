#pragma once

#include <string>
#include <vector>

namespace ringtrain {

/// The modules that ringtrain's own module loaded; empty without it.
std::vector<std::string> pinned_modules();

/// One warning for each pinned module that has been replaced or unloaded. Lmod allows that
/// silently.
std::vector<std::string> module_warnings();

}  // namespace ringtrain
