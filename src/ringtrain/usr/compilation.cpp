#include "ringtrain/usr/compilation.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "ringtrain/cluster/installation.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"
#include "ringtrain/core/process.h"
#include "ringtrain/core/version.h"
#include "ringtrain/io/checksum.h"
#include "ringtrain/io/line_reader.h"

namespace ringtrain {
namespace {

// The name and the format are clangd's, so an editor reads the file too.
constexpr const char* flags_file = "compile_flags.txt";

bool is_source(const Path& path) {
  return std::set<Path>{".cpp", ".cc", ".cxx"}.contains(path.extension());
}

bool is_header(const Path& path) {
  return std::set<Path>{".h",   ".hpp", ".hh",  ".hxx", ".inc", ".inl",
                        ".ipp", ".tpp", ".tcc", ".cuh", ".def"}
      .contains(path.extension());
}

// The digest leaves out the compiler, so that a compute node without one still finds the library.
std::string digest_of(const Path& folder, std::span<const Path> files) {
  Checksum digest;
  digest.add(version()).add(RINGTRAIN_HEADERS_DIGEST);
  for (const Path& file : files) {
    if (!is_source(file) && !is_header(file) && file.filename() != flags_file) continue;
    const std::string content = read_file(file);
    digest.add(concat(file.lexically_relative(folder), content.size())).add(content);
  }
  return digest.text();
}

/// The cache next to the sources comes first, because every node can see that folder.
std::vector<Path> caches_for(const Path& folder) {
  const std::string cache = environment("XDG_CACHE_HOME").value_or("");
  const Path own = cache.empty() ? Path(environment("HOME").value_or(".")) / ".cache" : Path(cache);
  return {folder / ".ringtrain", own / "ringtrain" / "usr_dir"};
}

std::string compiler() {
  if (const std::string chosen = environment("CXX").value_or(""); !chosen.empty()) return chosen;
  if (access(RINGTRAIN_COMPILER, X_OK) == 0) return RINGTRAIN_COMPILER;
  if (const auto found = find_program("c++")) return *found;
  refuse("there is no C++ compiler here. Load its module or set CXX; or compile on a login node ",
         "first, with 'ringtrain list --t2t_usr_dir=FOLDER'.");
}

Arguments own_flags(const Path& folder) {
  Arguments flags;
  if (!exists(folder / flags_file)) return flags;
  LineReader lines(folder / flags_file);
  while (const auto line = lines.next()) {
    if (!line->empty()) flags.push_back(*line);
  }
  return flags;
}

void compile(const Path& folder, std::span<const Path> files, const Path& library, Log& log) {
  const Path prefix = installation_prefix();
  AtomicFile output(library);
  // Compile inside the folder, because the paths in compile_flags.txt are relative to it.
  Arguments command{"env", "-C",  folder,  compiler(), "-std=c++20",
                    "-O2", "-g1", "-fPIC", "-shared"};
  command.insert(command.end(), {"-I.", "-I" + (prefix / "include").string()});
  std::ranges::copy_if(files, std::back_inserter(command), is_source);
  std::ranges::copy(own_flags(folder), std::back_inserter(command));
  command.insert(command.end(), {"-o", output.temporary(), "-L" + (prefix / "lib").string(),
                                 "-lringtrain", "-lringtrain_compute", "-Wl,--no-undefined"});
  log.info("compiling ", folder.string());
  const ProcessResult result = run_process(command);
  const std::string messages(trim(result.output + result.errors));
  if (result.status != 0) refuse(folder.string(), " does not compile:\n", messages);
  if (!messages.empty()) log.info(messages);
  output.commit();
}

}  // namespace

Path compile_folder(const Path& folder, std::span<const Path> files, Log& log) {
  if (std::ranges::none_of(files, is_source)) return {};
  const std::string name = digest_of(folder, files) + ".so";
  const std::vector<Path> caches = caches_for(folder);
  std::error_code unusable;
  for (const Path& cache : caches) {
    if (exists(cache / name, unusable)) return absolute(cache / name);
  }
  for (const Path& cache : caches) {
    if (create_directories(cache, unusable)) write_file(cache / ".gitignore", "*\n");
    if (access(cache.c_str(), W_OK) != 0) continue;
    compile(folder, files, absolute(cache / name), log);
    return absolute(cache / name);
  }
  refuse("cannot write the compiled library to ", caches[0].string(), " or ", caches[1].string(),
         ". Set XDG_CACHE_HOME to a folder that all nodes share.");
}

}  // namespace ringtrain
