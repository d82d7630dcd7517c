#include "ringtrain/io/line_reader.h"

#include <utility>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

constexpr char32_t byte_order_mark = 0xFEFF;

bool is_white_space(char32_t character) {
  if (character <= ' ') return character >= 0x1C || (character >= '\t' && character <= '\r');
  return character == 0x85 || character == 0xA0 || character == 0x1680 ||
         (character >= 0x2000 && character <= 0x200A) || character == 0x2028 ||
         character == 0x2029 || character == 0x202F || character == 0x205F || character == 0x3000;
}

/// Control characters, the zero-width space and the direction marks.
bool is_invisible(char32_t character) {
  if (character < 0xA0) return character < ' ' || character >= 0x7F;
  return character == 0x200B || character == 0x200E || character == 0x200F;
}

bool mostly_ends_lines_with_returns(std::u32string_view text) {
  int64_t feeds = 0;
  int64_t lone_returns = 0;
  bool after_return = false;
  for (const char32_t character : text) {
    feeds += character == '\n' ? 1 : 0;
    lone_returns += after_return && character != '\n' && character != '\r' ? 1 : 0;
    after_return = character == '\r';
  }
  return lone_returns > feeds;
}

}  // namespace

LineReader::LineReader(const Path& path, Invisibles invisibles)
    : invisibles_(invisibles),
      decoder_(path),
      text_(decoder_.read()),
      returns_end_lines_(mostly_ends_lines_with_returns(text_)) {}

std::optional<char32_t> LineReader::peek() {
  if (next_ == text_.size()) {
    text_ = decoder_.read();
    next_ = 0;
    if (text_.empty()) return std::nullopt;
  }
  return text_[next_];
}

bool LineReader::ends_line(char32_t character) {
  return character == '\n' || (character == '\r' && returns_end_lines_ && peek() != U'\n');
}

void LineReader::note_stray_return() {
  if (std::exchange(last_stray_return_, line_number_) == line_number_) return;
  if (lines_with_stray_returns_++ == 0) first_stray_return_ = line_number_;
}

void LineReader::refuse_invalid_text() const {
  refuse(name(), ", line ", line_number_, ": this is not ", decoder_.encoding(), " text. ",
         decoder_.encoding() == "UTF-8"
             ? "Mend the line, or convert the file, as with `iconv -f WINDOWS-1252 -t UTF-8`."
             : "The file is damaged or cut short; save or copy it again.");
}

std::optional<std::string> LineReader::next() {
  if (!peek()) return std::nullopt;
  if (!std::exchange(line_goes_on_, false)) ++line_number_;

  std::string line;
  bool after_space = false;
  bool after_return = false;
  while (const std::optional<char32_t> character = peek()) {
    if (*character == TextDecoder::invalid) refuse_invalid_text();
    if (is_white_space(*character) ||
        (invisibles_ == Invisibles::as_spaces && is_invisible(*character)) ||
        *character == byte_order_mark) {
      ++next_;
      if (ends_line(*character)) break;
      after_space |= !line.empty() && *character != byte_order_mark;
      after_return |= !line.empty() && *character == '\r';
      continue;
    }
    if (line.size() >= (after_space ? part_bytes : part_bytes + 1024)) {
      line_goes_on_ = true;
      break;
    }
    if (std::exchange(after_return, false)) note_stray_return();
    if (std::exchange(after_space, false)) line += ' ';
    append_utf8(line, *character);
    ++next_;
  }
  return line;
}

std::optional<std::string> LineReader::next_whole() {
  std::optional<std::string> line = next();
  while (line && line_goes_on()) {
    const std::optional<std::string> part = next();
    if (!part) break;
    if (!part->empty()) line->append(1, ' ').append(*part);
  }
  return line;
}

}  // namespace ringtrain
