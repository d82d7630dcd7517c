#include "ringtrain/io/encoding.h"

#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <optional>
#include <span>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

std::unique_ptr<UConverter, void (*)(UConverter*)> open_converter(const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  // For an empty name ICU would open the locale's encoding.
  UConverter* converter = name.empty() ? nullptr : ucnv_open(name.c_str(), &status);
  if (converter == nullptr) {
    refuse("there is no encoding named '", name,
           "'. Give a name that ICU knows, such as latin1, windows-1252, gb18030 or shift_jis.");
  }
  return {converter, ucnv_close};
}

/// Only Unicode encodings count, because ICU's guesses among the legacy ones are often wrong.
std::optional<std::string> detect_unicode(std::string_view head, int32_t min_confidence) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), head.data(), static_cast<int32_t>(head.size()), &status);
  int32_t count = 0;
  const UCharsetMatch** best_first = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(best_first, count)) {
    std::string name = ucsdet_getName(match, &status);
    if (name.starts_with("UTF-") && ucsdet_getConfidence(match, &status) >= min_confidence) {
      return name;
    }
  }
  return std::nullopt;
}

/// ICU's detector knows UTF-16 without a byte-order mark only by Latin letters among its first 15
/// characters, so it misses Russian or Thai, and may reverse the bytes of Chinese. Every script has
/// spaces or line ends, though.
std::optional<std::string> detect_non_latin_utf16(std::string_view head) {
  for (const char* name : {"UTF-16LE", "UTF-16BE"}) {
    std::string text;
    Utf8Converter(name, Utf8Converter::OnInvalid::replace).convert(head, false, text);
    const auto separators = std::ranges::count(text, ' ') + std::ranges::count(text, '\n');
    if (separators > std::max<int64_t>(1, std::ssize(head) / 400)) return name;
  }
  return std::nullopt;
}

const icu::Normalizer2& nfc() {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = icu::Normalizer2::getNFCInstance(status);
  require(U_SUCCESS(status) != 0, "ICU cannot load its data: ", u_errorName(status));
  return *normalizer;
}

}  // namespace

std::string standard_encoding_name(const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  return ucnv_getName(open_converter(name).get(), &status);
}

std::string encoding_of(std::string_view head, const std::string& given) {
  constexpr int32_t likely = 50;
  constexpr int32_t certain = 100;
  // A few characters of a multi-byte encoding such as GB18030 can also look like UTF-8.
  const bool is_multi_byte = !given.empty() && ucnv_getMaxCharSize(open_converter(given).get()) > 1;
  std::optional<std::string> detected = detect_unicode(head, is_multi_byte ? certain : likely);
  if (!detected || detected->starts_with("UTF-16")) {
    if (const auto by_separators = detect_non_latin_utf16(head)) detected = by_separators;
  }
  if (given.empty()) return detected.value_or("UTF-8");
  // One flag covers several files, some of which may be Unicode, as the output of `decode` is. A
  // given Unicode encoding always wins, except that "UTF-16" leaves the byte order open.
  const std::string standard = standard_encoding_name(given);
  const bool detected_wins =
      detected && (!standard.starts_with("UTF-") || detected->starts_with(standard));
  return detected_wins ? *detected : given;
}

size_t character_start(std::string_view text, size_t offset) {
  auto start = static_cast<int32_t>(offset);
  U8_SET_CP_START(reinterpret_cast<const uint8_t*>(text.data()), 0, start);
  return start;
}

std::u32string code_points(std::string_view text) {
  std::u32string characters;
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  for (int64_t at = 0; at < std::ssize(text);) {
    UChar32 character = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): it is in ICU's macro.
    U8_NEXT_OR_FFFD(bytes, at, std::ssize(text), character);
    characters += static_cast<char32_t>(character);
  }
  return characters;
}

std::string utf8(std::u32string_view characters) {
  std::string text;
  icu::UnicodeString::fromUTF32(reinterpret_cast<const UChar32*>(characters.data()),
                                static_cast<int32_t>(characters.size()))
      .toUTF8String(text);
  return text;
}

bool is_nfc(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  return nfc().isNormalizedUTF8({text.data(), static_cast<int32_t>(text.size())}, status) != 0;
}

std::string to_nfc(std::string_view text) {
  std::string composed;
  icu::StringByteSink<std::string> sink(&composed);
  UErrorCode status = U_ZERO_ERROR;
  nfc().normalizeUTF8(0, {text.data(), static_cast<int32_t>(text.size())}, sink, nullptr, status);
  return composed;
}

Utf8Converter::Utf8Converter(const std::string& encoding, OnInvalid on_invalid)
    : converter_(open_converter(encoding)) {
  if (on_invalid == OnInvalid::replace) return;
  UErrorCode status = U_ZERO_ERROR;
  ucnv_setToUCallBack(converter_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &status);
}

// Not ucnv_convertEx(), which can lose the text just before invalid bytes, and with it their line.
bool Utf8Converter::convert(std::string_view bytes, bool are_last, std::string& text) {
  const char* source = std::to_address(bytes.begin());
  std::u16string utf16;
  UErrorCode status = U_BUFFER_OVERFLOW_ERROR;
  while (status == U_BUFFER_OVERFLOW_ERROR) {
    const size_t written = utf16.size();
    utf16.resize(written + bytes.size() + 2);
    char16_t* target = &utf16[written];
    status = U_ZERO_ERROR;
    ucnv_toUnicode(converter_.get(), &target, utf16.data() + utf16.size(), &source,
                   std::to_address(bytes.end()), nullptr, static_cast<UBool>(are_last), &status);
    utf16.resize(target - utf16.data());
  }
  constexpr UBool is_terminated = 0;
  icu::UnicodeString(is_terminated, utf16.data(), static_cast<int32_t>(utf16.size()))
      .toUTF8String(text);
  return U_SUCCESS(status) != 0;
}

}  // namespace ringtrain
