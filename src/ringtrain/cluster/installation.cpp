#include "ringtrain/cluster/installation.h"

#include "ringtrain/backends/cuda/plugin_loader.h"

namespace ringtrain {

// This uses the library's path and not the program's, because the program may be a user's own.
Path installation_prefix() {
  const Path library = library_holding(reinterpret_cast<const void*>(&installation_prefix));
  return canonical(library).parent_path().parent_path();
}

}  // namespace ringtrain
