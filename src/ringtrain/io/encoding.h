#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct UConverter;

/// Character encodings, through ICU. All text inside ringtrain is UTF-8.
namespace ringtrain {

/// ICU's standard name for an encoding. Refuses a name that ICU does not know.
std::string standard_encoding_name(const std::string& name);

/// The encoding of a file that starts with `head`. UTF-8, UTF-16 and UTF-32 are recognized by
/// content. Any other file is in the encoding that the user has `given`, or else in UTF-8.
std::string encoding_of(std::string_view head, const std::string& given);

/// The offset of the first byte of the UTF-8 character that `offset` points into.
size_t character_start(std::string_view text, size_t offset);

/// These two give U+FFFD for whatever is not a valid character.
std::u32string code_points(std::string_view text);
std::string utf8(std::u32string_view characters);

/// Whether UTF-8 text is in Unicode normalization form C, in which accents are composed.
bool is_nfc(std::string_view text);
std::string to_nfc(std::string_view text);

/// Converts a stream of bytes to UTF-8.
class Utf8Converter {
 public:
  /// What to do at bytes that are not valid in the encoding: stop, or write U+FFFD for them.
  enum class OnInvalid : uint8_t { stop, replace };

  explicit Utf8Converter(const std::string& encoding, OnInvalid on_invalid = OnInvalid::stop);

  /// Appends whole characters to `text`, and keeps a partial one for the next call unless these
  /// bytes are the last. Returns false if it stopped at invalid bytes.
  bool convert(std::string_view bytes, bool are_last, std::string& text);

 private:
  std::unique_ptr<UConverter, void (*)(UConverter*)> converter_;
};

}  // namespace ringtrain
