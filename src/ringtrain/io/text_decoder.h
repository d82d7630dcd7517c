#pragma once

#include <string>
#include <vector>

#include "ringtrain/io/input_stream.h"

namespace ringtrain {

/// The characters of a file in UTF-8, UTF-16 or UTF-32, which it tells apart by the content.
class TextDecoder {
 public:
  /// Stands for bytes that are no character. The caller knows the line, and so reports them.
  static constexpr char32_t invalid = 0x110000;

  explicit TextDecoder(const Path& path);

  /// The next 256 KiB or so of the file; empty at its end.
  std::u32string read();

  const std::string& name() const { return stream_.name(); }
  std::string encoding() const { return "UTF-" + std::to_string(8 * unit_bytes_); }

 private:
  void refill();
  void detect_encoding();
  bool reads_as_wide_text();
  size_t bytes_left() const { return bytes_.size() - next_; }
  char32_t take_unit();
  char32_t take_utf8();
  char32_t take_wide();

  InputStream stream_;
  std::vector<uint8_t> bytes_;
  size_t next_ = 0;
  bool ended_ = false;
  size_t unit_bytes_ = 1;
  bool big_endian_ = false;
};

void append_utf8(std::string& text, char32_t character);

}  // namespace ringtrain
