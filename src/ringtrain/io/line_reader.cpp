#include "ringtrain/io/line_reader.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <utility>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

constexpr UChar32 byte_order_mark = 0xFEFF;

bool is_separator(UChar32 character, LineReader::Invisibles invisibles) {
  if (character >= ' ' && character <= '~') return character == ' ';  // Saves most calls to ICU.
  return u_isspace(character) != 0 || character == byte_order_mark ||
         (invisibles == LineReader::Invisibles::as_spaces && u_isISOControl(character) != 0);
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
      stream_(std::make_unique<TextStream>(path, std::move(encoding))),
      name_(stream_->name()),
      text_(stream_->read()),
      returns_end_lines_(mostly_ends_lines_with_returns(text_)) {}

LineReader LineReader::of_text(std::string text) {
  LineReader reader;
  reader.text_ = std::move(text);
  return reader;
}

void LineReader::check_end(int64_t line_number) const {
  if (stream_) stream_->check_end(line_number);
}

bool LineReader::has_text() {
  if (next_ < text_.size()) return true;
  text_ = stream_ ? stream_->read() : "";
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
    check_end(line_number_ + 1);
    return std::nullopt;
  }
  if (!std::exchange(line_continues_, false)) ++line_number_;

  indentation_ = 0;
  had_tab_ = false;
  bool after_tab = false;
  std::string line;
  bool after_space = false;
  bool after_return = false;
  bool has_ended = false;
  for (size_t characters = 0; !has_ended && has_text(); ++characters) {
    if (characters > max_line_bytes) refuse_long_line();  // Only separators can come this far.
    size_t end = next_;
    UChar32 character = 0;
    U8_NEXT_UNSAFE(text_, end, character);
    if (is_separator(character, invisibles_)) {
      next_ = end;
      has_ended = ends_line(character);
      if (character == byte_order_mark) continue;
      after_space = !line.empty();
      indentation_ += after_space ? 0 : 1 + static_cast<int>(character == '\t');
      after_tab |= after_space && character == '\t';
      after_return |= after_space && character == '\r';
      continue;
    }
    if (line.size() >= (after_space ? part_bytes : part_bytes + 1024)) {
      line_continues_ = true;
      was_cut_at_space_ = after_space;
      break;
    }
    if (std::exchange(after_return, false)) note_stray_return();
    had_tab_ = after_tab;
    if (std::exchange(after_space, false)) line += ' ';
    while (next_ < end) line += text_[next_++];
  }
  if (!has_ended && !line_continues_) check_end(line_number_);
  return line;
}

std::optional<std::string> LineReader::next_whole(size_t max_bytes) {
  std::optional<std::string> line = next();
  const int64_t indentation = indentation_;
  while (line && line_continues() && line->size() <= max_bytes) {
    if (was_cut_at_space_) *line += ' ';
    *line += next().value_or("");
  }
  indentation_ = indentation;
  if (line && line->size() > max_bytes) refuse_long_line(max_bytes);
  return line;
}

std::optional<std::string> LineReader::next_raw() {
  if (!has_text()) return next();
  ++line_number_;
  std::string line;
  bool has_ended = false;
  while (!has_ended && line.size() < max_line_bytes && has_text()) {
    const char byte = text_[next_++];
    has_ended = ends_line(byte);
    if (!has_ended) line += byte;
  }
  line_continues_ = !has_ended && has_text();
  if (!has_ended && !line_continues_) check_end(line_number_);
  constexpr std::string_view mark = "\uFEFF";
  while (line.starts_with(mark)) line.erase(0, mark.size());
  return line;
}

void LineReader::refuse_long_line(size_t max_bytes) const {
  refuse(name(), ", line ", line_number_, ": the line is longer than the limit of ",
         byte_size(static_cast<double>(max_bytes)),
         ". Check that this is the right file, and that it has line ends.");
}

std::string single_line(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return LineReader::of_text(std::move(text)).next_whole().value_or("");
}

}  // namespace ringtrain
