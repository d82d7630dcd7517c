#include "ringtrain/data/problems/archives.h"

#include <unistd.h>

#include <algorithm>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/process.h"
#include "ringtrain/io/download.h"

namespace ringtrain {
namespace {

Path fetch(const Archive& archive, const Path& folder, const DatagenSettings& settings, Log& log) {
  const std::string name = archive.url.substr(archive.url.rfind('/') + 1);
  if (exists(folder / name)) return folder / name;
  if (!settings.download) {
    refuse((folder / name).string(), " is missing. Add --download, or put ", archive.url,
           " there.");
  }
  const std::string mirror =
      settings.mirror.empty() ? environment("RINGTRAIN_MIRROR").value_or("") : settings.mirror;
  const std::string url =
      mirror.empty() ? archive.url : concat(mirror, mirror.ends_with('/') ? "" : "/", name);
  log.info("downloading ", url);
  make_folder(folder);
  download(url, folder / name, std::nullopt);
  return folder / name;
}

/// Removes a folder when it goes.
struct Workspace {
  explicit Workspace(Path where) : path(std::move(where)) { make_folder(path); }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() {
    std::error_code ignored;
    remove_all(path, ignored);
  }

  Path path;
};

// Elsewhere at first, so that a member which is in its place is whole.
void extract(const Path& file, const std::vector<std::string>& members, const Path& folder) {
  const Workspace workspace(folder / concat("unpacking.", host_name(), '-', getpid()));
  // Unanchored, since some archives begin their names with "./".
  Arguments command{"tar",           "--extract",    "--no-same-owner",
                    "--no-anchored", "--file",       absolute(file),
                    "--directory",   workspace.path, "--"};
  command.insert(command.end(), members.begin(), members.end());
  const ProcessResult result = run_process(command);
  if (result.status != 0) {
    refuse("cannot unpack ", file.string(), ": ", split(trim(result.errors), '\n')[0],
           "\nIf it was cut short, delete it and fetch it again.");
  }
  for (const std::string& member : members) {
    if (!is_regular_file(symlink_status(workspace.path / member)))
      refuse(file.string(), " has no file ", member, ". Fetch it again.");
    make_folder((folder / member).parent_path());
    rename(workspace.path / member, folder / member);
  }
}

}  // namespace

std::vector<Path> unpack(const Archive& archive, const DatagenSettings& settings, Log& log) {
  const Path folder = settings.tmp_dir.empty() ? settings.data_dir / "raw" : settings.tmp_dir;
  if (archive.members.empty()) return {fetch(archive, folder, settings, log)};
  std::vector<Path> paths;
  paths.reserve(archive.members.size());
  for (const std::string& member : archive.members) paths.push_back(folder / member);
  if (std::ranges::all_of(paths, [](const Path& path) { return exists(path); })) return paths;
  const Path file = fetch(archive, folder, settings, log);
  log.info("unpacking ", file.string());
  extract(file, archive.members, folder);
  return paths;
}

}  // namespace ringtrain
