// Preloaded, it makes one stage of writing one checkpoint go wrong, and makes every file lock fail.
//
//   FAULT_FILE    part of the checkpoint's name
//   FAULT_STAGE   first_write, later_write, sync, rename or renamed
//   FAULT         kill, full for a full disk, or slow to wait until the file FAULT_GATE exists
//   LOCK_ERRNO    what locks fail with
#include <dlfcn.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_target(const std::string& path) {
  const std::string target = setting("FAULT_FILE");
  return !target.empty() && path.find(target) != std::string::npos;
}

bool is_target(int descriptor) {
  std::error_code closed;
  return is_target(
      read_symlink(std::filesystem::path("/proc/self/fd") / std::to_string(descriptor), closed));
}

bool goes_wrong(const char* stage) {
  if (setting("FAULT_STAGE") != stage) return false;
  if (setting("FAULT") == "kill") raise(SIGKILL);
  if (setting("FAULT") == "slow") {
    while (!std::filesystem::exists(setting("FAULT_GATE"))) usleep(1000);
    return false;
  }
  errno = ENOSPC;
  return true;
}

template <class Function>
Function* real(Function& /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

ssize_t pwrite(int descriptor, const void* data, size_t bytes, off_t offset) {
  static int writes = 0;
  if (is_target(descriptor) && goes_wrong(++writes <= 5 ? "first_write" : "later_write")) return -1;
  return real(pwrite, "pwrite")(descriptor, data, bytes, offset);
}

ssize_t pwrite64(int descriptor, const void* data, size_t bytes, off64_t offset) {
  return pwrite(descriptor, data, bytes, offset);
}

int fsync(int descriptor) {
  return is_target(descriptor) && goes_wrong("sync") ? -1 : real(fsync, "fsync")(descriptor);
}

int rename(const char* from, const char* to) noexcept {
  if (is_target(to) && goes_wrong("rename")) return -1;
  const int result = real(rename, "rename")(from, to);
  if (is_target(to)) goes_wrong("renamed");
  return result;
}

int flock(int descriptor, int operation) noexcept {
  if (setting("LOCK_ERRNO").empty()) return real(flock, "flock")(descriptor, operation);
  errno = std::stoi(setting("LOCK_ERRNO"));
  return -1;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
