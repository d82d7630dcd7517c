// Learns a byte-level BPE: it merges the most frequent pair of adjacent tokens again and again.
#include <algorithm>
#include <map>
#include <queue>
#include <unordered_set>
#include <utility>

#include "ringtrain/io/json.h"
#include "ringtrain/tokenizer/byte_level_bpe.h"
#include "ringtrain/tokenizer/vocabulary.h"

namespace ringtrain {
namespace {

/// The last two let a model learn ChatML later.
constexpr std::array special_texts{"<|endoftext|>", "<|im_start|>", "<|im_end|>"};
constexpr auto first_byte = static_cast<int32_t>(special_texts.size());
static_assert(first_byte + 256 == ByteLevelBpe::min_size);

class MergeLearner {
 public:
  explicit MergeLearner(const TextSample& sample) {
    constexpr size_t max_word_bytes = 256;  // Longer ones would only make merging slow.
    std::map<std::string_view, int64_t> counts;
    Regex pattern(gpt2_word_pattern);
    for (const std::string_view text : sample.sentences()) {
      std::vector<std::string_view> words;
      pattern.split(text, words);
      for (const std::string_view word : words) ++counts[word.substr(0, max_word_bytes)];
    }
    for (const auto& [text, count] : counts) {
      Word& word = words_.emplace_back(Word{.count = count});
      for (const unsigned char byte : text) word.tokens.push_back(first_byte + byte);
      tally(words_.size() - 1, 1);
    }
  }

  /// The most frequent pair, or nothing if no pair occurs twice. Ties go to the lower ids.
  std::optional<std::pair<int32_t, int32_t>> best_pair() {
    for (const uint64_t key : std::exchange(changed_, {})) queue_.emplace(pairs_[key].count, ~key);
    while (!queue_.empty()) {
      const auto [count, inverted] = queue_.top();
      queue_.pop();
      if (count < 2 || count != pairs_[~inverted].count) continue;  // It has changed since.
      return std::pair(static_cast<int32_t>(~inverted >> 32), static_cast<int32_t>(~inverted));
    }
    return std::nullopt;
  }

  void merge(int32_t left, int32_t right, int32_t merged) {
    for (const size_t index : std::exchange(pairs_[Merges::key_of(left, right)].words, {})) {
      tally(index, -1);
      std::vector<int32_t>& tokens = words_[index].tokens;
      size_t kept = 0;
      for (size_t at = 0; at < tokens.size(); ++at) {
        const bool joins = at + 1 < tokens.size() && tokens[at] == left && tokens[at + 1] == right;
        tokens[kept++] = joins ? merged : tokens[at];
        if (joins) ++at;
      }
      tokens.resize(kept);
      tally(index, 1, merged);
    }
  }

 private:
  struct Word {
    std::vector<int32_t> tokens;
    int64_t count;
  };
  struct Pair {
    int64_t count = 0;
    std::vector<size_t> words;  ///< Those that have it, or once had it
  };

  /// Adds or subtracts a word's pairs. After a merge, only the pairs with its token are new.
  void tally(size_t index, int64_t sign, std::optional<int32_t> merged = std::nullopt) {
    const auto& [tokens, count] = words_[index];
    for (size_t at = 1; at < tokens.size(); ++at) {
      const uint64_t key = Merges::key_of(tokens[at - 1], tokens[at]);
      Pair& pair = pairs_[key];
      pair.count += sign * count;
      changed_.insert(key);
      const bool is_new = sign > 0 && (!merged || tokens[at - 1] == merged || tokens[at] == merged);
      if (is_new && (pair.words.empty() || pair.words.back() != index)) pair.words.push_back(index);
    }
  }

  std::vector<Word> words_;
  std::unordered_map<uint64_t, Pair> pairs_;
  std::unordered_set<uint64_t> changed_;
  std::priority_queue<std::pair<int64_t, uint64_t>> queue_;  ///< Counts, and inverted keys
};

std::string tokenizer_json(const std::map<std::string, int32_t>& vocabulary, const Json& merges) {
  Json added = Json::array();
  for (const char* text : special_texts) {
    added.push_back({{"id", added.size()},
                     {"content", text},
                     {"single_word", false},
                     {"lstrip", false},
                     {"rstrip", false},
                     {"normalized", false},
                     {"special", true}});
  }
  const Json byte_level{{"type", "ByteLevel"},
                        {"add_prefix_space", false},
                        {"trim_offsets", true},
                        {"use_regex", true}};
  return to_text({{"version", "1.0"},
                  {"added_tokens", added},
                  {"pre_tokenizer", byte_level},
                  {"decoder", byte_level},
                  {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", merges}}}});
}

}  // namespace

ByteLevelBpe ByteLevelBpe::train(const TextSample& sample, int64_t size) {
  if (size < min_size || size > Vocabulary::max_size) {
    refuse("--vocab_size is ", size, ", but a byte-level tokenizer takes ", min_size, " to ",
           grouped(Vocabulary::max_size), ".");
  }
  std::vector<std::string> spellings(special_texts.begin(), special_texts.end());
  for (int byte = 0; byte < 256; ++byte) {
    spellings.push_back(spell_bytes(std::string(1, static_cast<char>(byte))));
  }
  std::map<std::string, int32_t> vocabulary;
  for (const std::string& spelling : spellings) vocabulary.emplace(spelling, vocabulary.size());

  MergeLearner learner(sample);
  Json merges = Json::array();
  while (std::ssize(spellings) < size) {
    const auto pair = learner.best_pair();
    if (!pair) break;
    const auto [left, right] = *pair;
    merges.push_back(spellings[left] + ' ' + spellings[right]);
    // Two merges may spell the same token.
    const auto [token, is_new] =
        vocabulary.emplace(spellings[left] + spellings[right], spellings.size());
    if (is_new) spellings.push_back(token->first);
    learner.merge(left, right, token->second);
  }
  const Json settings{{"tokenizer_class", "PreTrainedTokenizerFast"},
                      {"model_input_names", Json::array({"input_ids", "attention_mask"})},
                      {"eos_token", special_texts[0]},
                      {"clean_up_tokenization_spaces", false}};
  return ByteLevelBpe({{{"tokenizer.json", tokenizer_json(vocabulary, merges)},
                        {"tokenizer_config.json", to_text(settings, 2)}}});
}

}  // namespace ringtrain
