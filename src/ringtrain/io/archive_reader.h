#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"

struct archive;
struct gzFile_s;

namespace ringtrain {

/// Reads a file through libarchive, which recognizes gzip, bzip2, xz, zstd and tar by content.
/// A file that is not an archive has a single entry, its decompressed bytes, unless it is empty.
class ArchiveReader {
 public:
  struct Entry {
    Path path;
    bool is_regular_file = false;
  };

  explicit ArchiveReader(const Path& path);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader() = default;

  /// Moves to the next entry. After the last one, verifies the file's checksum and returns nothing.
  std::optional<Entry> next_entry();
  /// Fills the buffer from the current entry, unless that ends first. Returns the number of bytes.
  size_t read(std::span<uint8_t> buffer);

  /// After next_entry(): the name of the archive format, or nothing if the file is not an archive.
  std::optional<std::string> archive_format() const;
  const std::string& name() const { return name_; }
  [[noreturn]] void refuse_as_cut_short() const;

 private:
  int64_t read_block();
  void check(bool succeeded) const;

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::vector<uint8_t> block_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace ringtrain
