#pragma once

#include <cstdint>
#include <string>

#include "ringtrain/core/files.h"

namespace ringtrain {

/// Appends records to a file that has no other writer. Records that cannot be written, as on a full
/// disk, stay in memory for the next flush(), which also removes what a failed write left behind.
class AppendBuffer {
 public:
  /// Beyond this, new records are dropped until a flush succeeds.
  static constexpr size_t max_pending_bytes = 64 << 20;

  /// The first flush() cuts the file to `size` bytes, or creates it.
  explicit AppendBuffer(Path path, uintmax_t size = 0) : path_(std::move(path)), size_(size) {}

  const Path& path() const { return path_; }
  void add(std::string_view record);
  /// Throws a WriteError if the records are still pending.
  void flush();

 private:
  Path path_;
  uintmax_t size_;
  bool is_torn_ = true;  ///< Whether the file may have bytes beyond `size_`
  std::string pending_;
};

}  // namespace ringtrain
