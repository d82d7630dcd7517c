#include "ringtrain/io/text_decoder.h"

#include <array>
#include <bit>

namespace ringtrain {
namespace {

constexpr size_t chunk_bytes = 1 << 18;
constexpr size_t longest_character = 4;

char32_t checked(char32_t character) {
  const bool surrogate = character >= 0xD800 && character <= 0xDFFF;
  return surrogate || character > 0x10FFFF ? TextDecoder::invalid : character;
}

}  // namespace

TextDecoder::TextDecoder(const Path& path) : stream_(path) {
  refill();
  detect_encoding();
}

void TextDecoder::refill() {
  bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<ptrdiff_t>(next_));
  next_ = 0;
  if (ended_) return;
  const size_t kept = bytes_.size();
  bytes_.resize(chunk_bytes);
  bytes_.resize(kept + stream_.read(std::span(bytes_).subspan(kept)));
  ended_ = bytes_.size() < chunk_bytes;
}

void TextDecoder::detect_encoding() {
  for (const size_t unit_bytes : {4, 2}) {
    for (const bool big_endian : {false, true}) {
      unit_bytes_ = unit_bytes;
      big_endian_ = big_endian;
      const bool found = reads_as_wide_text();
      next_ = 0;
      if (found) return;
    }
  }
  unit_bytes_ = 1;
}

// A byte-order mark decides. Without one, the zero bytes that pad small characters do: Latin,
// Greek, Cyrillic, Arabic and Hebrew all lie below U+0800, where two bytes of UTF-8 text hardly
// ever do. In other scripts only spaces and line ends are padded.
bool TextDecoder::reads_as_wide_text() {
  if (take_unit() == 0xFEFF) return true;
  int64_t units = 0;
  int64_t small = 0;
  int64_t separators = 0;
  for (next_ = 0; bytes_left() >= unit_bytes_; ++units) {
    const char32_t unit = take_unit();
    small += unit >= '\t' && unit < 0x800 && (unit & 0xFF) != 0 ? 1 : 0;
    separators += unit == ' ' || unit == '\n' ? 1 : 0;
  }
  return 4 * small > 3 * units || (separators > 1 && 200 * separators > units);
}

std::u32string TextDecoder::read() {
  refill();
  std::u32string text;
  text.reserve(bytes_left() / unit_bytes_);
  while (bytes_left() >= (ended_ ? 1 : longest_character)) {
    text.push_back(unit_bytes_ == 1 ? take_utf8() : take_wide());
  }
  return text;
}

char32_t TextDecoder::take_unit() {
  if (bytes_left() < unit_bytes_) {
    next_ = bytes_.size();
    return invalid;
  }
  char32_t unit = 0;
  for (size_t index = 0; index < unit_bytes_; ++index) {
    unit |= char32_t{bytes_[next_++]} << 8 * (big_endian_ ? unit_bytes_ - 1 - index : index);
  }
  return unit;
}

char32_t TextDecoder::take_utf8() {
  const uint8_t lead = bytes_[next_++];
  if (lead < 0x80) return lead;
  const int length = std::countl_one(lead);
  if (length < 2 || length > 4) return invalid;
  char32_t character = lead & (0x7F >> length);
  for (int taken = 1; taken < length; ++taken) {
    if (bytes_left() == 0 || (bytes_[next_] & 0xC0) != 0x80) return invalid;
    character = character << 6 | (bytes_[next_++] & 0x3F);
  }
  constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  return character < least[length] ? invalid : checked(character);
}

char32_t TextDecoder::take_wide() {
  const char32_t first = take_unit();
  if (unit_bytes_ == 4 || first >> 10 != 0xD800 >> 10) return checked(first);
  const char32_t second = take_unit();
  if (second >> 10 != 0xDC00 >> 10) return invalid;
  return 0x10000 + ((first & 0x3FF) << 10 | (second & 0x3FF));
}

void append_utf8(std::string& text, char32_t character) {
  if (character < 0x80) {
    text += static_cast<char>(character);
    return;
  }
  const int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xFF80 >> following | character >> 6 * following);
  for (int shift = 6 * (following - 1); shift >= 0; shift -= 6) {
    text += static_cast<char>(0x80 | (character >> shift & 0x3F));
  }
}

}  // namespace ringtrain
