#include "ringtrain/io/unicode.h"

#include <unicode/locid.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <array>

namespace ringtrain {
namespace {

bool is_in(char32_t character, uint32_t categories) {
  return (U_GET_GC_MASK(static_cast<UChar32>(character)) & categories) != 0;
}

}  // namespace

bool is_letter(char32_t character) { return is_in(character, U_GC_L_MASK); }
bool is_number(char32_t character) { return is_in(character, U_GC_N_MASK); }
bool is_punctuation(char32_t character) { return is_in(character, U_GC_P_MASK); }
bool is_symbol(char32_t character) { return is_in(character, U_GC_S_MASK); }

bool is_written_without_spaces(char32_t character) {
  constexpr std::array scripts{USCRIPT_HAN, USCRIPT_HIRAGANA, USCRIPT_KATAKANA, USCRIPT_THAI,
                               USCRIPT_LAO, USCRIPT_KHMER,    USCRIPT_MYANMAR,  USCRIPT_TIBETAN};
  UErrorCode status = U_ZERO_ERROR;
  return std::ranges::count(scripts, uscript_getScript(static_cast<UChar32>(character), &status)) >
         0;
}

std::string unicode_lower_case(std::string_view text) {
  std::string lower;
  icu::UnicodeString::fromUTF8({text.data(), static_cast<int32_t>(text.size())})
      .toLower(icu::Locale::getRoot())
      .toUTF8String(lower);
  return lower;
}

}  // namespace ringtrain
