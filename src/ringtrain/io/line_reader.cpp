#include "ringtrain/io/line_reader.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <utility>

namespace ringtrain {
namespace {

constexpr UChar32 byte_order_mark = 0xFEFF;

/// Control characters, the zero-width space and the direction marks.
bool is_invisible(UChar32 character) {
  return u_isISOControl(character) != 0 || character == 0x200B || character == 0x200E ||
         character == 0x200F;
}

bool is_separator(UChar32 character, LineReader::Invisibles invisibles) {
  if (character >= ' ' && character <= '~') return character == ' ';  // Saves most calls to ICU.
  return u_isspace(character) != 0 || character == byte_order_mark ||
         (invisibles == LineReader::Invisibles::as_spaces && is_invisible(character));
}

bool mostly_ends_lines_with_returns(std::string_view text) {
  int64_t feeds = 0;
  int64_t lone_returns = 0;
  bool after_return = false;
  for (const char character : text) {
    feeds += character == '\n' ? 1 : 0;
    lone_returns += after_return && character != '\n' && character != '\r' ? 1 : 0;
    after_return = character == '\r';
  }
  return lone_returns > feeds;
}

}  // namespace

LineReader::LineReader(const Path& path, EncodingFlag encoding, Invisibles invisibles)
    : invisibles_(invisibles),
      stream_(path, std::move(encoding)),
      text_(stream_.read()),
      returns_end_lines_(mostly_ends_lines_with_returns(text_)) {}

bool LineReader::has_text() {
  if (next_ < text_.size()) return true;
  text_ = stream_.read();
  next_ = 0;
  return !text_.empty();
}

bool LineReader::ends_line(int32_t character) {
  return character == '\n' ||
         (character == '\r' && returns_end_lines_ && (!has_text() || text_[next_] != '\n'));
}

void LineReader::note_stray_return() {
  if (std::exchange(last_stray_return_, line_number_) == line_number_) return;
  if (lines_with_stray_returns_++ == 0) first_stray_return_ = line_number_;
}

std::optional<std::string> LineReader::next() {
  if (!has_text()) {
    stream_.check_end(line_number_ + 1);
    return std::nullopt;
  }
  if (!std::exchange(line_continues_, false)) ++line_number_;

  std::string line;
  bool after_space = false;
  bool after_return = false;
  bool has_ended = false;
  while (!has_ended && has_text()) {
    size_t end = next_;
    UChar32 character = 0;
    U8_NEXT_UNSAFE(text_, end, character);
    if (is_separator(character, invisibles_)) {
      next_ = end;
      has_ended = ends_line(character);
      after_space |= !line.empty() && character != byte_order_mark;
      after_return |= !line.empty() && character == '\r';
      continue;
    }
    if (line.size() >= (after_space ? part_bytes : part_bytes + 1024)) {
      line_continues_ = true;
      break;
    }
    if (std::exchange(after_return, false)) note_stray_return();
    if (std::exchange(after_space, false)) line += ' ';
    while (next_ < end) line += text_[next_++];
  }
  if (!has_ended && !line_continues_) stream_.check_end(line_number_);
  return line;
}

std::optional<std::string> LineReader::next_whole() {
  std::optional<std::string> line = next();
  while (line && line_continues()) {
    const std::optional<std::string> part = next();
    if (!part) break;
    if (!part->empty()) line->append(1, ' ').append(*part);
  }
  return line;
}

}  // namespace ringtrain
