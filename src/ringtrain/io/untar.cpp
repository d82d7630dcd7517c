#include "ringtrain/io/untar.h"

#include <unistd.h>

#include <set>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"
#include "ringtrain/io/archive_reader.h"

namespace ringtrain {
namespace {

struct TemporaryFolder {
  explicit TemporaryFolder(Path where) : path(std::move(where)) { make_folder(path); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    remove_all(path, ignored);
  }

  Path path;
};

void save_entry(ArchiveReader& reader, const Path& path) {
  make_folder(path.parent_path());
  write_file(path, "");
  std::vector<uint8_t> buffer(1 << 22);
  while (const size_t count = reader.read(buffer)) {
    append_to_file(path, {reinterpret_cast<const char*>(buffer.data()), count});
  }
}

void save_members(const Path& archive, const std::set<Path>& members, const Path& folder) {
  ArchiveReader reader(archive);
  while (const auto entry = reader.next_entry()) {
    if (!reader.archive_format()) {
      refuse("it is not a tar archive; a failed download may have left an error page. ",
             "Move it away, and download or copy it again.");
    }
    if (entry->is_regular_file && members.contains(entry->path)) {
      save_entry(reader, folder / entry->path);
    }
  }
  for (const Path& member : members) {
    if (!exists(folder / member)) {
      refuse("it has no file ", member.string(), ". Move it away, and download the published one.");
    }
  }
}

}  // namespace

void untar(const Path& archive, std::span<const std::string> members, const Path& folder) {
  const TemporaryFolder temporary(folder / concat("unpacking.", host_name(), '-', getpid()));
  try {
    save_members(archive, {members.begin(), members.end()}, temporary.path);
  } catch (const InputError& error) {
    refuse("cannot unpack ", archive.string(), ":\n", error.what());
  }
  for (const std::string& member : members) {
    make_folder((folder / member).parent_path());
    rename(temporary.path / member, folder / member);
  }
}

}  // namespace ringtrain
