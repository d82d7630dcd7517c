#include "ringtrain/usr/usr_dir.h"

#include <dlfcn.h>

#include <algorithm>

#include "ringtrain/comm/agreement.h"
#include "ringtrain/core/registration.h"
#include "ringtrain/data/problems/problems.h"
#include "ringtrain/models/ranges.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/usr/compilation.h"
#include "ringtrain/usr/settings_files.h"

namespace ringtrain {
namespace {

Path checked(const Path& folder) {
  if (std::error_code missing; !is_directory(folder, missing)) {
    refuse("--t2t_usr_dir names ", folder.string(), ", which is not a folder.");
  }
  return canonical(folder);
}

/// Sorted. Skips hidden files, which editors and archivers leave behind, and CMake's build folders,
/// which contain CMake's own test sources.
std::vector<Path> files_in(const Path& folder) {
  constexpr int64_t max_files = 1'000'000;
  std::vector<Path> files;
  for (auto entry = std::filesystem::recursive_directory_iterator(folder); entry != end(entry);
       ++entry) {
    if (entry->path().filename().string().starts_with('.') ||
        (entry->is_directory() && exists(entry->path() / "CMakeCache.txt"))) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      files.push_back(entry->path());
    }
    if (std::ssize(files) > max_files) {
      refuse("--t2t_usr_dir names ", folder.string(), ", which has more than ", grouped(max_files),
             " files. Give a folder with only your sources and settings.");
    }
  }
  std::ranges::sort(files);
  return files;
}

Path library_of(const Path& given) {
  const Path folder = checked(given);
  Log log;
  return compile_folder(folder, files_in(folder), log);
}

size_t count_registered() {
  return problems().names().size() + models().names().size() + hparams_sets().names().size() +
         hparams_ranges().names().size();
}

void load(const Path& given, const Path& library) {
  const Path folder = checked(given);
  const size_t before = count_registered();
  // It is never closed: the registries hold its functions.
  if (!library.empty() && dlopen(library.c_str(), RTLD_NOW) == nullptr) {
    refuse("cannot load what was compiled from ", folder.string(), ": ", dlerror(),
           ".\nAll nodes must see that file. If they do, delete it to have it compiled again.");
  }
  Registration::run_all();
  std::vector<Path> files = files_in(folder);
  const bool has_python = std::ranges::count(files, Path(".py"), &Path::extension) > 0;
  std::erase_if(files, [&](const Path& file) {
    return file.parent_path() != folder || file.extension() != ".json" ||
           file.stem() == "compile_commands" || file.stem() == "CMakePresets";
  });
  register_settings_files(files);
  if (count_registered() > before) return;
  refuse(folder.string(), " registers nothing. It needs a .cpp file that defines a ",
         "ringtrain::Registration, or a .json file with a set or a range.",
         has_python ? " Python files are not read." : "");
}

}  // namespace

void load_usr_dir(const Path& folder) {
  // This is per process, like the registries that a folder adds to.
  static std::set<Path> loaded;
  if (!folder.empty() && loaded.insert(checked(folder)).second) load(folder, library_of(folder));
}

void load_usr_dir(const Path& folder, Communicator& communicator) {
  refuse_disagreement(communicator, {{"--t2t_usr_dir", folder}});
  if (folder.empty()) return;
  const double timeout = communicator.stall_timeout();
  communicator.set_stall_timeout(0);  // Compiling can take longer than any timeout.
  const Path library = ask_first_rank(communicator, "compiling --t2t_usr_dir",
                                      [&] { return library_of(folder).string(); });
  communicator.set_stall_timeout(timeout);
  communicator.together("loading --t2t_usr_dir", [&] { load(folder, library); });
}

}  // namespace ringtrain
