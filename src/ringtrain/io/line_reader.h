#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ringtrain/io/text_stream.h"

namespace ringtrain {

/// Reads the lines of a user's text file, with the same result however the file was saved.
///
/// Lines are UTF-8 without byte-order marks. Each run of spaces, control characters and Unicode
/// separators becomes one space, and is dropped at either end of a line, so a blank line is empty.
/// LF ends a line. CR does so only in a file that mostly uses it, because corpora have stray CRs.
class LineReader {
 public:
  /// A longer line is returned in parts of about this size, cut at spaces where it has any.
  static constexpr size_t part_bytes = 1 << 16;

  /// The limit for a line that must be read whole.
  static constexpr size_t max_line_bytes = 64 << 20;

  /// With `kept`, only the characters that Python counts as white space become spaces.
  enum class Invisibles : uint8_t { as_spaces, kept };

  explicit LineReader(const Path& path, EncodingFlag encoding = std::nullopt,
                      Invisibles invisibles = Invisibles::as_spaces);

  /// Reads valid UTF-8 from memory, in which only LF ends a line.
  static LineReader of_text(std::string text);

  /// The next line or part of a line, or nothing at the end of the file.
  std::optional<std::string> next();
  /// The next line in one piece. Refuses a line of more than `max_bytes`.
  std::optional<std::string> next_whole(size_t max_bytes = max_line_bytes);
  /// The next line with its whitespace as it is, or the first max_line_bytes of it.
  std::optional<std::string> next_raw();
  [[noreturn]] void refuse_long_line(size_t max_bytes = max_line_bytes) const;
  /// Whether the last line began with a tab or with several spaces.
  bool was_indented() const { return indentation_ > 1; }
  bool began_with_space() const { return indentation_ > 0; }
  bool had_tab_between_words() const { return had_tab_; }
  /// Whether the last result is part of a line that continues.
  bool line_continues() const { return line_continues_; }
  /// The line number of the last result, counted from 1.
  int64_t line_number() const { return line_number_; }

  /// How many lines so far had a CR between their words, and the number of the first such line.
  int64_t lines_with_stray_returns() const { return lines_with_stray_returns_; }
  int64_t first_stray_return() const { return first_stray_return_; }

  const std::string& name() const { return name_; }

 private:
  LineReader() = default;

  void check_end(int64_t line_number) const;
  bool has_text();
  bool ends_line(int32_t character);
  void note_stray_return();

  Invisibles invisibles_ = Invisibles::as_spaces;
  std::unique_ptr<TextStream> stream_;
  std::string name_;
  std::string text_;
  size_t next_ = 0;
  bool returns_end_lines_ = false;
  int64_t indentation_ = 0;
  bool had_tab_ = false;
  bool line_continues_ = false;
  bool was_cut_at_space_ = false;
  int64_t line_number_ = 0;
  int64_t lines_with_stray_returns_ = 0;
  int64_t first_stray_return_ = 0;
  int64_t last_stray_return_ = 0;
};

/// Applies LineReader's rule for whitespace to valid UTF-8, in which line ends count as spaces.
std::string single_line(std::string text);

}  // namespace ringtrain
