#pragma once

#include <optional>
#include <string>

#include "ringtrain/io/encoding.h"
#include "ringtrain/io/input_stream.h"

namespace ringtrain {

/// The value of --encoding, which is empty if the user gave none. There is no value for a file that
/// the flag does not apply to, so that an error about such a file does not recommend the flag.
using EncodingFlag = std::optional<std::string>;

/// The text of a user's file as UTF-8, however it was compressed and encoded.
class TextStream {
 public:
  explicit TextStream(const Path& path, EncodingFlag encoding = std::nullopt,
                      Utf8Converter::OnInvalid on_invalid = Utf8Converter::OnInvalid::stop);

  /// The next 256 KiB of the file, in whole characters. Empty at the end of the valid text.
  std::string read();
  /// Call this when read() returns nothing. Refuses the file if it has invalid bytes there, which
  /// the caller knows to be on this line.
  void check_end(int64_t line_number) const;

  const std::string& name() const { return stream_.name(); }

 private:
  std::string read_bytes();

  InputStream stream_;
  EncodingFlag flag_;
  std::string head_;  ///< The first chunk, which is read early to detect the encoding
  std::string encoding_;
  Utf8Converter converter_;
  bool is_valid_ = true;
  bool has_ended_ = false;
};

}  // namespace ringtrain
