#pragma once

#include <span>
#include <vector>

#include "ringtrain/io/input_stream.h"

namespace ringtrain {

/// MNIST's file format: an array of bytes, read one item of its first axis at a time. It allocates
/// memory for only one item, whatever count the header claims.
class IdxReader {
 public:
  static constexpr int64_t max_item_bytes = 1 << 24;

  /// Images have 3 axes and labels 1.
  IdxReader(const Path& path, int axes);

  int64_t count() const { return sizes_[0]; }
  const std::vector<int64_t>& sizes() const { return sizes_; }
  const std::string& name() const { return stream_.name(); }

  /// Valid until the next call.
  std::span<const uint8_t> next();
  /// Call this after the last item. Refuses extra bytes, and returns the checksum of the content.
  uint64_t finish();

 private:
  uint32_t read_word();

  InputStream stream_;
  std::vector<int64_t> sizes_;
  std::vector<uint8_t> item_;
};

}  // namespace ringtrain
