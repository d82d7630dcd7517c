#include "ringtrain/decode/bleu.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "ringtrain/core/error.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/io/line_reader.h"

namespace ringtrain {
namespace {

using NGrams = std::map<std::array<int32_t, BleuCounts::orders>, int64_t>;

NGrams count_ngrams(std::span<const int32_t> words, size_t order) {
  NGrams grams;
  for (size_t first = 0; first + order <= words.size(); ++first) {
    NGrams::key_type gram{};
    std::ranges::copy(words.subspan(first, order), gram.begin());
    ++grams[gram];
  }
  return grams;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_stop(char letter) { return letter == '.' || letter == ','; }

/// Puts spaces around one character of each pair that matches. As in a regular expression, pairs do
/// not overlap.
std::string spaced(const std::string& text, int which, bool (*matches)(char, char)) {
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at + 1 == text.size() || !matches(text[at], text[at + 1])) {
      result += text[at];
      continue;
    }
    result += which == 0 ? std::string{' ', text[at], ' ', text[at + 1]}
                         : std::string{text[at], ' ', text[at + 1], ' '};
    ++at;
  }
  return result;
}

// Normalizing the text would be easy, but the score would then no longer equal sacreBLEU's.
void warn_of_mixed_normalization(const std::deque<LineReader>& files,
                                 std::span<const int64_t> first_not_nfc, Log& log) {
  if (std::ranges::count(first_not_nfc, 0) == 0) return;
  for (size_t index = 0; index < files.size(); ++index) {
    if (first_not_nfc[index] == 0) continue;
    log.warn(files[index].name(), ", line ", first_not_nfc[index],
             ": this file is not in Unicode form NFC, but another one is. As in sacreBLEU, words "
             "that look the same may not match. Convert the file with `uconv -x nfc`.");
  }
}

}  // namespace

void BleuCounts::add(std::span<const int32_t> translation,
                     std::span<const std::vector<int32_t>> references) {
  const int64_t length = std::ssize(translation);
  translation_length += length;
  reference_length += std::ssize(std::ranges::min(references, {}, [&](const auto& words) {
    return std::pair(std::abs(std::ssize(words) - length), words.size());
  }));
  for (size_t order = 1; order <= orders; ++order) {
    NGrams allowed;
    for (const auto& reference : references) {
      for (const auto& [gram, count] : count_ngrams(reference, order))
        allowed[gram] = std::max(allowed[gram], count);
    }
    for (const auto& [gram, count] : count_ngrams(translation, order)) {
      totals[order - 1] += count;
      matches[order - 1] += std::min(count, allowed[gram]);
    }
  }
}

auto BleuCounts::precisions() const -> std::array<double, orders> {
  std::array<double, orders> precisions{};
  double smoothed = 1;
  for (int order = 0; order < orders && totals[order] > 0 && matches[0] > 0; ++order) {
    if (matches[order] == 0) smoothed /= 2;
    precisions[order] = (matches[order] == 0 ? smoothed : static_cast<double>(matches[order])) /
                        static_cast<double>(totals[order]);
  }
  return precisions;
}

double BleuCounts::brevity_penalty() const {
  if (translation_length >= reference_length) return 1;
  return translation_length == 0 ? 0
                                 : std::exp(1 - static_cast<double>(reference_length) /
                                                    static_cast<double>(translation_length));
}

double BleuCounts::score() const {
  double product = 1;
  for (const double precision : precisions()) product *= precision;
  return brevity_penalty() * std::pow(product, 1.0 / orders);
}

std::vector<std::string> split_as_13a(std::string line) {
  for (const auto& [from, to] : {std::pair{"<skipped>", ""},
                                 {"&quot;", "\""},
                                 {"&amp;", "&"},
                                 {"&lt;", "<"},
                                 {"&gt;", ">"}}) {
    line = replaced(line, from, to);
  }
  constexpr std::string_view signs = R"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)";
  std::string text = " ";
  for (const char letter : line) {
    text += signs.find(letter) == std::string_view::npos ? std::string{letter}
                                                         : std::string{' ', letter, ' '};
  }
  // Periods and commas stay inside numbers, and hyphens inside words.
  text = spaced(text + ' ', 1, [](char one, char next) { return !is_digit(one) && is_stop(next); });
  text = spaced(text, 0, [](char one, char next) { return is_stop(one) && !is_digit(next); });
  text = spaced(text, 1, [](char one, char next) { return is_digit(one) && next == '-'; });
  std::vector<std::string> words = split(text, ' ');
  std::erase(words, "");
  return words;
}

BleuCounts count_bleu(const Path& translation, std::span<const Path> references,
                      const std::string& encoding, Log& log) {
  std::deque<LineReader> files;
  files.emplace_back(translation, encoding, LineReader::Invisibles::kept);
  for (const Path& path : references)
    files.emplace_back(path, encoding, LineReader::Invisibles::kept);
  std::vector<int64_t> lengths(files.size());  // Blank lines at a file's end do not count.
  std::vector<int64_t> lines(files.size());
  std::vector<int64_t> first_not_nfc(files.size());
  BleuCounts counts;
  for (bool more = true; more;) {
    more = false;
    std::map<std::string, int32_t> numbers;
    std::vector<std::vector<int32_t>> sentences(files.size());
    for (size_t index = 0; index < files.size(); ++index) {
      const auto line = files[index].next_whole();
      if (!line) continue;
      more = true;
      ++lines[index];
      if (!line->empty()) lengths[index] = lines[index];
      if (first_not_nfc[index] == 0 && !is_nfc(*line)) first_not_nfc[index] = lines[index];
      for (const std::string& word : split_as_13a(*line)) {
        sentences[index].push_back(numbers.try_emplace(word, numbers.size()).first->second);
      }
    }
    counts.add(sentences[0], std::span(sentences).subspan(1));
  }
  const auto shortest = std::ranges::min_element(lines) - lines.begin();
  const auto longest = std::ranges::max_element(lengths) - lengths.begin();
  if (lines[shortest] < lengths[longest]) {
    refuse(files[shortest].name(), " has ", counted(lines[shortest], "line"), " but ",
           files[longest].name(), " has ", grouped(lengths[longest]),
           "; BLEU needs one translation for each reference.");
  }
  if (counts.reference_length == 0) refuse(references[0].string(), " has no text to compare with.");
  warn_of_mixed_normalization(files, first_not_nfc, log);
  return counts;
}

}  // namespace ringtrain
