#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "ringtrain/core/error.h"
#include "ringtrain/core/files.h"

namespace ringtrain {

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : descriptor_(memfd_create("input", MFD_CLOEXEC)) {
    require(write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes),
            "cannot make a file in memory");
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  Path path() const { return concat("/proc/self/fd/", descriptor_); }

 private:
  int descriptor_;
};

template <class Parsing>
bool accepted(const Parsing& parsing) {
  try {
    parsing();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace ringtrain
