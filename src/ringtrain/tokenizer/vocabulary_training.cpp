#include <sentencepiece_trainer.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ringtrain/core/error.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/nn/examples.h"
#include "ringtrain/tokenizer/special_characters.h"
#include "ringtrain/tokenizer/vocabulary.h"

namespace ringtrain {
namespace {

constexpr int64_t reserved_tokens = unknown_token + 2;  ///< The special ones, and the space
constexpr int64_t byte_tokens = 256;
/// Digits need a base of two.
constexpr int64_t min_size = reserved_tokens + 1;

/// The sample's characters, most frequent first, without those that SentencePiece reserves.
std::vector<char32_t> alphabet_of(const TextSample& sample) {
  std::unordered_map<char32_t, int64_t> counts;
  for (const std::string_view sentence : sample.sentences()) {
    for (const char32_t character : code_points(sentence)) ++counts[character];
  }
  std::vector<char32_t> alphabet;
  for (const auto& [character, count] : counts) {
    if (character > U' ' && character != U'\u2581' && character != U'\u2585')
      alphabet.push_back(character);
  }
  std::ranges::sort(alphabet, {}, [&](char32_t one) { return std::pair(-counts[one], one); });
  if (alphabet.empty()) refuse("cannot learn a vocabulary from a text without letters or signs.");
  return alphabet;
}

/// The sample, with a space for each character outside the alphabet.
class Sentences final : public sentencepiece::SentenceIterator {
 public:
  Sentences(const TextSample& sample, std::span<const char32_t> alphabet)
      : sentences_(sample.sentences()), alphabet_(alphabet.begin(), alphabet.end()) {}

  bool done() const override { return index_ == sentences_.size(); }
  void Next() override { ++index_; }
  const std::string& value() const override {
    std::u32string text = code_points(sentences_[index_]);
    std::ranges::replace_if(text, [&](char32_t one) { return !alphabet_.contains(one); }, U' ');
    return value_ = utf8(text);
  }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::vector<std::string_view> sentences_;
  std::unordered_set<char32_t> alphabet_;
  size_t index_ = 0;
  mutable std::string value_;
};

}  // namespace

Vocabulary Vocabulary::train(const TextSample& sample, int64_t size, int64_t size_if_zero) {
  const int64_t wanted = size == 0 ? size_if_zero : size;
  if (wanted < min_size || wanted > max_size) {
    refuse("--vocab_size is ", wanted, ", which is too ", wanted < min_size ? "small" : "large",
           ". Give a size from ", min_size, " to ", grouped(max_size), ".");
  }
  std::vector<char32_t> alphabet = alphabet_of(sample);
  const int64_t room = wanted - reserved_tokens;
  // Byte tokens are SentencePiece's own fallback, but must not crowd out the subwords.
  const bool has_bytes = room - std::ssize(alphabet) >= 2 * byte_tokens;
  alphabet.resize(std::min(std::ssize(alphabet), room));

  const std::unordered_map<std::string, std::string> options{
      {"model_type", "bpe"},
      {"vocab_size", concat(wanted)},
      {"hard_vocab_limit", "false"},
      {"character_coverage", "1"},
      {"normalization_rule_name", "identity"},
      {"remove_extra_whitespaces", "false"},
      {"byte_fallback", has_bytes ? "true" : "false"},
      {"unk_surface", has_bytes ? "\uFFFD" : std::string(substitute)},
      {"pad_id", concat(padding_token)},
      {"eos_id", concat(end_token)},
      {"unk_id", concat(unknown_token)},
      {"bos_id", "-1"},
      {"num_threads", "1"},
      {"minloglevel", "2"}};
  Sentences sentences(sample, alphabet);
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(options, &sentences, &model);
  if (!status.ok()) {
    refuse("cannot learn a vocabulary from this text. SentencePiece says: ", status.ToString());
  }
  Vocabulary vocabulary(std::move(model));
  // The margin is for sizes that were chosen for the first release's vocabularies.
  if (const int64_t learned = vocabulary.size() - (has_bytes ? byte_tokens : 0);
      size > 2 * learned + (has_bytes ? byte_tokens : 0)) {
    refuse("a vocabulary of ", size, " is too large for this text. Give --vocab_size=", learned,
           " or less, or more text.");
  }
  return vocabulary;
}

}  // namespace ringtrain
