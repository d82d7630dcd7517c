#include "ringtrain/io/output_file.h"

#include <fstream>

#include "ringtrain/core/error.h"

namespace ringtrain {

void prepare_to_write(const Path& path) {
  make_folder(absolute(path).parent_path());
  std::error_code unreachable;  // The trial will give the reason.
  if (exists(path, unreachable) && !is_regular_file(path)) {
    refuse("cannot write ", path.string(), ": it is not a plain file. Give another name.");
  }
  const AtomicFile trial(path);
  if (!std::ofstream(trial.temporary())) {
    refuse("cannot write ", path.string(), ": ", system_reason(), ".");
  }
}

}  // namespace ringtrain
