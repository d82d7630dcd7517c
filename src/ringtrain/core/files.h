#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace ringtrain {

using Path = std::filesystem::path;

/// A file that appears under its name only when complete. Write to temporary(), then commit().
/// Uses no locks, which Lustre and NFS often lack.
class AtomicFile {
 public:
  explicit AtomicFile(Path destination);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// DESTINATION.HOST-PID.partial: no two writers share one.
  const Path& temporary() const { return temporary_; }
  /// Syncs the file, renames it, and syncs its folder.
  void commit();

 private:
  Path destination_;
  Path temporary_;
};

/// Throws a WriteError.
[[noreturn]] void fail_to_write(std::string_view what, std::string_view reason);
/// Calls fsync on a file or a folder, and returns whether that succeeded.
bool sync_to_disk(const Path& path);
/// Writes the file atomically.
void write_file(const Path& path, std::string_view content);
void append_to_file(const Path& path, std::string_view content);
/// Refuses a file of more than `max_bytes`.
std::string read_file(const Path& path, size_t max_bytes = size_t{256} << 20);
/// Visits the lines of a log that may be long or missing. A line above 1 MiB comes in parts.
void for_each_log_line(const Path& path, const std::function<void(std::string_view line)>& visit);
/// Looks only at the last 64 KiB, and leaves out the final line break. Returns an empty text if the
/// file cannot be read.
std::string last_lines(const Path& file, size_t count);
/// Creates the folder and its parents, or refuses with the reason.
void make_folder(const Path& path);
/// The text of the current errno.
std::string system_reason();

}  // namespace ringtrain
