#pragma once

#include <optional>
#include <string>

#include "ringtrain/io/text_decoder.h"

namespace ringtrain {

/// The lines of a user's text file, the same however it was saved.
///
/// Lines come as UTF-8 without byte-order marks. Each run of spaces, control characters and Unicode
/// separators becomes one space, or nothing at a line's ends; so a blank line comes as empty. LF
/// ends a line. CR does so only in a file that mostly uses it, because corpora have stray ones.
class LineReader {
 public:
  /// A longer line comes in parts of about this size, cut at spaces where it has any.
  static constexpr size_t part_bytes = 1 << 16;

  /// With `kept`, only what Python takes for white space is a space.
  enum class Invisibles : uint8_t { as_spaces, kept };

  explicit LineReader(const Path& path, Invisibles invisibles = Invisibles::as_spaces);

  /// Nothing at the end of the file.
  std::optional<std::string> next();
  /// The same, but never cut.
  std::optional<std::string> next_whole();
  /// Whether the last result was cut from a line that goes on.
  bool line_goes_on() const { return line_goes_on_; }
  /// Of the last result, from 1.
  int64_t line_number() const { return line_number_; }

  /// The lines so far that had a CR between their words, and the first of them.
  int64_t lines_with_stray_returns() const { return lines_with_stray_returns_; }
  int64_t first_stray_return() const { return first_stray_return_; }

  const std::string& name() const { return decoder_.name(); }

 private:
  std::optional<char32_t> peek();
  bool ends_line(char32_t character);
  void note_stray_return();
  [[noreturn]] void refuse_invalid_text() const;

  Invisibles invisibles_;
  TextDecoder decoder_;
  std::u32string text_;
  size_t next_ = 0;
  bool returns_end_lines_;
  bool line_goes_on_ = false;
  int64_t line_number_ = 0;
  int64_t lines_with_stray_returns_ = 0;
  int64_t first_stray_return_ = 0;
  int64_t last_stray_return_ = 0;
};

}  // namespace ringtrain
