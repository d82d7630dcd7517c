#include "ringtrain/decode/bleu_tokenizer.h"

#include <algorithm>

#include "ringtrain/core/quoting.h"
#include "ringtrain/core/text.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/io/unicode.h"

namespace ringtrain {
namespace {

using Text = std::u32string;
using Test = bool (*)(char32_t);

bool is_digit(char32_t one) { return one >= '0' && one <= '9'; }
bool is_no_digit(char32_t one) { return !is_digit(one); }
bool is_stop(char32_t one) { return one == '.' || one == ','; }
bool is_no_number(char32_t one) { return !is_number(one); }

bool is_ascii_sign(char32_t one) {
  return std::u32string_view(UR"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)").find(one) != Text::npos;
}

// These are the ranges that sacreBLEU tests in effect. It means to list two blocks above U+FFFF,
// but its five-digit escapes are read as four digits and a character. That gives the first range,
// which includes general punctuation.
bool is_chinese(char32_t one) {
  constexpr std::array<std::pair<char32_t, char32_t>, 13> ranges{{{0x2001, 0x2A6D},
                                                                  {0x2E80, 0x2FDF},
                                                                  {0x2FF0, 0x303F},
                                                                  {0x3100, 0x312F},
                                                                  {0x31A0, 0x31EF},
                                                                  {0x3200, 0x4DB5},
                                                                  {0x4E00, 0x9FBB},
                                                                  {0xF900, 0xFA2D},
                                                                  {0xFA30, 0xFA6A},
                                                                  {0xFA70, 0xFAD9},
                                                                  {0xFE10, 0xFE1F},
                                                                  {0xFE30, 0xFE4F},
                                                                  {0xFF00, 0xFFEF}}};
  return std::ranges::any_of(
      ranges, [&](const auto& range) { return range.first <= one && one <= range.second; });
}

Text with_spaces_around(const Text& text, Test matches) {
  Text result;
  for (const char32_t one : text) result += matches(one) ? Text{U' ', one, U' '} : Text{one};
  return result;
}

/// Puts spaces around one character of each pair that matches. As in a regular expression, pairs do
/// not overlap.
Text with_pairs_split(const Text& text, Test first, Test second, int which) {
  Text result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at + 1 == text.size() || !first(text[at]) || !second(text[at + 1])) {
      result += text[at];
      continue;
    }
    result += which == 0 ? Text{U' ', text[at], U' ', text[at + 1]}
                         : Text{text[at], U' ', text[at + 1], U' '};
    ++at;
  }
  return result;
}

/// Periods and commas stay inside numbers, and hyphens inside words.
Text with_ascii_signs_split(Text text) {
  text = with_spaces_around(text, is_ascii_sign);
  text = with_pairs_split(text, is_no_digit, is_stop, 1);
  text = with_pairs_split(text, is_stop, is_no_digit, 0);
  return with_pairs_split(text, is_digit, [](char32_t one) { return one == '-'; }, 1);
}

Text with_spaces(std::string line, BleuTokenizer tokenizer) {
  if (tokenizer == BleuTokenizer::v13a) {
    for (const auto& [from, to] : {std::pair{"<skipped>", ""},
                                   {"&quot;", "\""},
                                   {"&amp;", "&"},
                                   {"&lt;", "<"},
                                   {"&gt;", ">"}}) {
      line = replaced(line, from, to);
    }
    return with_ascii_signs_split(code_points(' ' + line + ' '));
  }
  Text text = code_points(line);
  if (tokenizer == BleuTokenizer::none) return text;
  if (tokenizer == BleuTokenizer::zh)
    return with_ascii_signs_split(with_spaces_around(text, is_chinese));
  if (tokenizer == BleuTokenizer::characters)
    return with_spaces_around(text, [](char32_t /*any*/) { return true; });
  text = with_pairs_split(text, is_no_number, is_punctuation, 1);
  text = with_pairs_split(text, is_punctuation, is_no_number, 0);
  return with_spaces_around(text, is_symbol);
}

}  // namespace

std::vector<std::string> split_for_bleu(std::string line, BleuTokenizer tokenizer) {
  std::vector<std::string> words = split(utf8(with_spaces(std::move(line), tokenizer)), ' ');
  std::erase(words, "");
  return words;
}

void ScriptCounts::add(std::string_view line) {
  for (const char32_t one : code_points(line)) {
    if (!is_letter(one)) continue;
    ++letters_;
    if (is_written_without_spaces(one)) ++(is_chinese(one) ? han_ : others_without_spaces_);
  }
}

BleuTokenizer ScriptCounts::suitable_tokenizer() const {
  const int64_t unspaced = han_ + others_without_spaces_;
  if (4 * unspaced <= letters_) return BleuTokenizer::v13a;
  // Japanese mixes its own letters with the Chinese ones.
  return 10 * others_without_spaces_ < unspaced ? BleuTokenizer::zh : BleuTokenizer::characters;
}

}  // namespace ringtrain
