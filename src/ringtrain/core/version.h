#pragma once

#include <string>
#include <string_view>

namespace ringtrain {

std::string_view version();

/// An external library's version at build time and at run time. Both texts begin with its name.
struct LinkedLibrary {
  std::string built;  ///< Empty if the build could not tell
  std::string loaded;
  const void* function;  ///< Any function of the library, used to locate its file
};

}  // namespace ringtrain
