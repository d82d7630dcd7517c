#pragma once

#include <string>
#include <string_view>

/// Properties of Unicode characters, from ICU.
namespace ringtrain {

// The general categories L, N, P and S.
bool is_letter(char32_t character);
bool is_number(char32_t character);
bool is_punctuation(char32_t character);
bool is_symbol(char32_t character);

/// Whether its script puts no spaces between words, as Chinese, Japanese and Thai do not.
bool is_written_without_spaces(char32_t character);

/// Unlike lower_case(), it covers every script.
std::string unicode_lower_case(std::string_view text);

}  // namespace ringtrain
