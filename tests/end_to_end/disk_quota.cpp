// Preloaded, it limits the bytes in one folder, as a full disk does. A write that does not fit is
// cut short, and the next one fails.
//
//   QUOTA_FOLDER   the folder, as an absolute path without links
//   QUOTA_FILE     holds the limit in bytes; there is no limit while this file is missing
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>

namespace {

namespace fs = std::filesystem;

off_t bytes_in(const fs::path& folder) {
  off_t total = 0;
  std::error_code removed;
  for (fs::recursive_directory_iterator entry(folder, removed); entry != end(entry);
       entry.increment(removed)) {
    const uintmax_t size = entry->file_size(removed);
    if (!removed) total += static_cast<off_t>(size);
  }
  return total;
}

/// How many of `bytes` may be written at `offset`, or at the file's end if that is negative.
size_t bytes_that_fit(int descriptor, size_t bytes, off_t offset) {
  // Signal handlers write to pipes, and then nothing here may allocate memory.
  struct stat file{};
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) return bytes;
  const char* folder = std::getenv("QUOTA_FOLDER");
  off_t quota = 0;
  if (folder == nullptr || !(std::ifstream(std::getenv("QUOTA_FILE")) >> quota)) return bytes;
  std::error_code closed;
  const fs::path path =
      read_symlink(fs::path("/proc/self/fd") / std::to_string(descriptor), closed);
  if (!path.string().starts_with(std::string(folder) + '/')) return bytes;
  const off_t max_size = file.st_size + std::max<off_t>(quota - bytes_in(folder), 0);
  return std::min<size_t>(bytes,
                          std::max<off_t>(max_size - (offset < 0 ? file.st_size : offset), 0));
}

ssize_t no_space() {
  errno = ENOSPC;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

ssize_t write(int descriptor, const void* data, size_t bytes) {
  const size_t fit = bytes_that_fit(descriptor, bytes, -1);
  return fit == 0 && bytes > 0 ? no_space() : syscall(SYS_write, descriptor, data, fit);
}

ssize_t writev(int descriptor, const iovec* parts, int count) {
  if (bytes_that_fit(descriptor, SIZE_MAX, -1) < SIZE_MAX) {
    for (const iovec& part : std::span(parts, count)) {
      if (part.iov_len > 0) return write(descriptor, part.iov_base, part.iov_len);
    }
  }
  return syscall(SYS_writev, descriptor, parts, count);
}

ssize_t pwrite(int descriptor, const void* data, size_t bytes, off_t offset) {
  const size_t fit = bytes_that_fit(descriptor, bytes, offset);
  return fit == 0 && bytes > 0 ? no_space() : syscall(SYS_pwrite64, descriptor, data, fit, offset);
}

ssize_t pwrite64(int descriptor, const void* data, size_t bytes, off64_t offset) {
  return pwrite(descriptor, data, bytes, offset);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
