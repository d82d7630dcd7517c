#include "ringtrain/core/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <fstream>
#include <system_error>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"

namespace ringtrain {

void fail_to_write(std::string_view what, std::string_view reason) {
  throw WriteError(concat("cannot write ", what, ": ", reason,
                          ". Check the folder's permissions, free space and quota."));
}

bool sync_to_disk(const Path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  // EINVAL: this file system has nothing to sync.
  const bool synced = fsync(descriptor) == 0 || errno == EINVAL;
  return close(descriptor) == 0 && synced;
}

AtomicFile::AtomicFile(Path destination)
    : destination_(std::move(destination)),
      temporary_(concat(destination_.string(), '.', host_name(), '-', getpid(), ".partial")) {}

AtomicFile::~AtomicFile() {
  std::error_code already_renamed;
  // A library that failed to close the file would otherwise hold on to its space.
  resize_file(temporary_, 0, already_renamed);
  std::filesystem::remove(temporary_, already_renamed);
}

void AtomicFile::commit() {
  if (!sync_to_disk(temporary_) || rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail_to_write(destination_.string(), system_reason());
  }
  // The file is whole either way; some file systems cannot sync a folder.
  sync_to_disk(std::filesystem::absolute(destination_).parent_path());
}

void write_file(const Path& path, std::string_view content) {
  AtomicFile file(path);
  std::ofstream stream(file.temporary(), std::ios::binary);
  stream << content;
  stream.close();
  if (!stream) fail_to_write(path.string(), system_reason());
  file.commit();
}

void append_to_file(const Path& path, std::string_view content) {
  std::ofstream stream(path, std::ios::binary | std::ios::app);
  stream << content;
  stream.close();
  if (!stream) fail_to_write(path.string(), system_reason());
}

std::string read_file(const Path& path, size_t max_bytes) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) refuse("cannot read ", path.string(), ": ", system_reason(), ".");
  if (is_directory(path)) refuse(path.string(), " is a folder; a file is needed.");
  std::string content;
  std::string part(size_t{1} << 16, '\0');
  while (stream.read(part.data(), std::ssize(part)).gcount() > 0) {
    content.append(part, 0, stream.gcount());
    if (content.size() <= max_bytes) continue;
    refuse(path.string(), " is larger than the limit of ",
           byte_size(static_cast<double>(max_bytes)), ". Check that this is the right file.");
  }
  return content;
}

void for_each_log_line(const Path& path, const std::function<void(std::string_view)>& visit) {
  if (std::error_code unreachable; !exists(path, unreachable) && !unreachable) return;
  std::ifstream stream(path, std::ios::binary);
  if (!stream) refuse("cannot read ", path.string(), ": ", system_reason(), ".");
  std::string line(size_t{1} << 20, '\0');
  while (stream.getline(line.data(), std::ssize(line)).gcount() > 0 && !stream.bad()) {
    const bool read_line_break = stream.good();
    visit({line.data(), static_cast<size_t>(stream.gcount()) - (read_line_break ? 1 : 0)});
    stream.clear();
  }
  if (stream.bad()) refuse("cannot read ", path.string(), ": ", system_reason(), ".");
}

std::string last_lines(const Path& file, size_t count) {
  constexpr std::streamoff max_bytes = 1 << 16;
  std::ifstream stream(file, std::ios::ate);
  stream.seekg(std::max<std::streamoff>(stream.tellg() - max_bytes, 0));
  std::deque<std::string> lines;
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line);
    if (lines.size() > count) lines.pop_front();
  }
  return join(std::vector(lines.begin(), lines.end()), "\n");
}

void make_folder(const Path& path) {
  std::error_code error;
  create_directories(path, error);
  if (error) refuse("cannot create the folder ", path.string(), ": ", error.message(), ".");
}

std::string system_reason() { return std::generic_category().message(errno); }

}  // namespace ringtrain
