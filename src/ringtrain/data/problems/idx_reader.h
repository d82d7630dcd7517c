#pragma once

#include <span>
#include <vector>

#include "ringtrain/io/input_stream.h"

namespace ringtrain {

/// MNIST's file format: an array of numbers, read one item of its first axis at a time. It
/// allocates memory for only one item, whatever count the header claims.
class IdxReader {
 public:
  static constexpr int64_t max_item_values = 1 << 24;

  /// By their codes in the file.
  enum class Type : uint8_t { uint8 = 8, int8 = 9, int16 = 11, int32 = 12, fp32 = 13, fp64 = 14 };

  explicit IdxReader(const Path& path);

  Type type() const { return type_; }
  int64_t count() const { return sizes_[0]; }
  const std::vector<int64_t>& sizes() const { return sizes_; }
  const std::string& name() const { return stream_.name(); }

  /// The next item's bytes, which are valid until the next call.
  std::span<const uint8_t> next();
  /// The next item's values, as float or double.
  template <class Number>
  void next(std::span<Number> values);
  /// Call this after the last item. It refuses extra bytes.
  void finish();

 private:
  uint32_t read_word();

  InputStream stream_;
  Type type_ = Type::uint8;
  std::vector<int64_t> sizes_;
  std::vector<uint8_t> item_;
};

}  // namespace ringtrain
