#pragma once

#include <memory>
#include <span>
#include <string>

#include "ringtrain/core/files.h"
#include "ringtrain/io/checksum.h"

struct gzFile_s;

namespace ringtrain {

/// The bytes of a user's file, unpacked if its content is gzip, whatever its name says.
class InputStream {
 public:
  explicit InputStream(const Path& path);

  /// Fills the buffer, unless the file ends first. Returns how many bytes it got.
  size_t read(std::span<uint8_t> buffer);
  /// Of the bytes read so far.
  uint64_t checksum() const { return checksum_.value(); }

  const std::string& name() const { return name_; }
  [[noreturn]] void refuse_as_cut_short() const;

 private:
  void refuse_archives(std::span<const uint8_t> head) const;

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  Checksum checksum_;
  bool at_start_ = true;
};

/// The checksum of all that an InputStream reads from the file.
uint64_t content_checksum(const Path& path);

}  // namespace ringtrain
