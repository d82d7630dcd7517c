#include "ringtrain/decode/bleu.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "ringtrain/core/error.h"
#include "ringtrain/io/line_reader.h"
#include "ringtrain/io/plain_text.h"
#include "ringtrain/io/unicode.h"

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

std::vector<std::string> words_of(std::string line, const LineReader& reader,
                                  const BleuSettings& settings) {
  // sacreBLEU keeps this space, and its `intl` then splits off a sign that follows.
  if (settings.tokenizer == BleuTokenizer::intl && reader.began_with_space()) line.insert(0, " ");
  return split_for_bleu(settings.lowercase ? unicode_lower_case(line) : line, settings.tokenizer);
}

void warn_of_unsuitable_tokenizer(const ScriptCounts& scripts, Log& log) {
  const BleuTokenizer suitable = scripts.suitable_tokenizer();
  if (suitable == BleuTokenizer::v13a) return;
  log.warn("the references are ",
           suitable == BleuTokenizer::zh ? "Chinese" : "in a script without spaces between words",
           ", in which the tokenizer 13a takes whole phrases for words. The score means little. ",
           "Give --tokenize=", bleu_tokenizer_names.at(static_cast<size_t>(suitable)), '.');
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

BleuCounts count_bleu(const BleuSettings& settings, Log& log) {
  constexpr size_t max_references = 256;
  constexpr size_t max_line_bytes = 4 << 20;
  const std::vector<std::string>& references = settings.references;
  if (references.size() > max_references)
    refuse("--reference is given ", references.size(), " times; the limit is ", max_references,
           '.');
  std::deque<LineReader> files;
  files.emplace_back(settings.translation, settings.encoding, LineReader::Invisibles::kept);
  for (const std::string& path : references)
    files.emplace_back(path, settings.encoding, LineReader::Invisibles::kept);
  ScriptCounts scripts;
  std::vector<int64_t> lengths(files.size());  // Blank lines at a file's end do not count.
  std::vector<int64_t> lines(files.size());
  std::vector<int64_t> first_not_nfc(files.size());
  BleuCounts counts;
  for (bool more = true; more;) {
    more = false;
    std::map<std::string, int32_t> numbers;
    std::vector<std::vector<int32_t>> sentences(files.size());
    for (size_t index = 0; index < files.size(); ++index) {
      const auto line = files[index].next_whole(max_line_bytes);
      if (!line) continue;
      more = true;
      ++lines[index];
      if (!line->empty()) lengths[index] = lines[index];
      if (first_not_nfc[index] == 0 && !is_nfc(*line)) first_not_nfc[index] = lines[index];
      if (index > 0) scripts.add(*line);
      warn_unless_plain_text(files[index], *line, log);
      for (const std::string& word : words_of(*line, files[index], settings)) {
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
  if (counts.reference_length == 0) refuse(references[0], " has no text to compare with.");
  warn_of_mixed_normalization(files, first_not_nfc, log);
  if (settings.tokenizer == BleuTokenizer::v13a) warn_of_unsuitable_tokenizer(scripts, log);
  return counts;
}

}  // namespace ringtrain
