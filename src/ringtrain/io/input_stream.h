#pragma once

#include "ringtrain/io/archive_reader.h"
#include "ringtrain/io/checksum.h"

namespace ringtrain {

/// The bytes of a user's file, decompressed if necessary. Refuses a tar or zip archive, because it
/// could hold more than one file.
class InputStream {
 public:
  explicit InputStream(const Path& path);

  /// Fills the buffer, unless the file ends first. Returns the number of bytes read.
  size_t read(std::span<uint8_t> buffer);
  /// The checksum of the bytes read so far.
  uint64_t checksum() const { return checksum_.value(); }

  const std::string& name() const { return reader_.name(); }
  [[noreturn]] void refuse_as_cut_short() const { reader_.refuse_as_cut_short(); }

 private:
  ArchiveReader reader_;
  bool is_empty_;
  bool is_at_start_ = true;
  Checksum checksum_;
};

/// The checksum of a file's decompressed content.
uint64_t content_checksum(const Path& path);

}  // namespace ringtrain
