#include "ringtrain/io/text_stream.h"

#include <utility>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

constexpr size_t chunk_bytes = 1 << 18;

std::string fix_for_invalid_text(const std::string& encoding, const EncodingFlag& flag) {
  if (flag && *flag == encoding) return "Check that --encoding is right, or fix the line.";
  if (encoding != "UTF-8") return "The file is damaged or cut short; save or copy it again.";
  if (flag && !flag->empty()) {
    return "--encoding does not apply to a file that starts as UTF-8. Fix the line.";
  }
  return concat("Fix the line, or ",
                flag ? "give the file's encoding, as in --encoding=latin1 or "
                       "--encoding=windows-1252, or "
                     : "",
                "convert the file with `iconv -f WINDOWS-1252 -t UTF-8`.");
}

}  // namespace

TextStream::TextStream(const Path& path, EncodingFlag encoding, Utf8Converter::OnInvalid on_invalid)
    : stream_(path),
      flag_(std::move(encoding)),
      head_(read_bytes()),
      encoding_(encoding_of(head_, flag_.value_or(""))),
      converter_(encoding_, on_invalid) {}

std::string TextStream::read_bytes() {
  std::string bytes(chunk_bytes, '\0');
  bytes.resize(stream_.read({reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()}));
  return bytes;
}

std::string TextStream::read() {
  std::string text;
  while (text.empty() && is_valid_ && !has_ended_) {
    const std::string bytes = head_.empty() ? read_bytes() : std::exchange(head_, {});
    has_ended_ = bytes.size() < chunk_bytes;
    is_valid_ = converter_.convert(bytes, has_ended_, text);
  }
  return text;
}

void TextStream::check_end(int64_t line_number) const {
  if (is_valid_) return;
  refuse(name(), ", line ", line_number, ": this is not valid ", encoding_, " text. ",
         fix_for_invalid_text(encoding_, flag_));
}

}  // namespace ringtrain
