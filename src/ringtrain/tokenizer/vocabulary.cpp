#include "ringtrain/tokenizer/vocabulary.h"

#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <cstdlib>

#include "ringtrain/core/error.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/nn/examples.h"

namespace ringtrain {
namespace {

constexpr int64_t max_size = 1'000'000;
/// SentencePiece's trainer skips sentences that are much longer.
constexpr size_t max_sentence_bytes = 4096;

class Sentences final : public sentencepiece::SentenceIterator {
 public:
  explicit Sentences(const TextSample& sample) : sentences_(sample.sentences()) {}

  bool done() const override { return index_ == sentences_.size(); }
  void Next() override { ++index_; }
  const std::string& value() const override { return value_ = sentences_[index_]; }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::vector<std::string_view> sentences_;
  size_t index_ = 0;
  mutable std::string value_;
};

/// Where to cut a long line: at a space if there is one, and otherwise between two characters.
size_t sentence_end(std::string_view line) {
  if (line.size() <= max_sentence_bytes) return line.size();
  const size_t space = line.rfind(' ', max_sentence_bytes);
  if (space != std::string_view::npos && space > 0) return space;
  return character_start(line, max_sentence_bytes);
}

[[noreturn]] void refuse_training(const std::string& reason, int64_t size) {
  // "Vocabulary size is smaller than required_chars. 10 vs 64. ..."
  const size_t versus = reason.find(" vs ");
  if (reason.find("required_chars") != std::string::npos && versus != std::string::npos) {
    refuse("a vocabulary of ", size, " is too small for the characters of this text. ",
           "Give --vocab_size=", std::strtol(&reason[versus + 4], nullptr, 10), " or more.");
  }
  refuse("cannot learn a vocabulary from this text. SentencePiece says: ", reason);
}

}  // namespace

void TextSample::add(std::string_view line) {
  while (!line.empty()) {
    const size_t end = sentence_end(line);
    offer(line.substr(0, end));
    line.remove_prefix(end);
  }
}

// Reservoir sampling: each sentence gets a random priority, and the lowest priorities are kept.
void TextSample::offer(std::string_view sentence) {
  const uint32_t priority = random_.bits();
  if (priority > threshold_) return;
  constexpr size_t overhead = 64;
  heap_.push_back({priority, std::string(sentence)});
  std::ranges::push_heap(heap_);
  bytes_ += sentence.size() + overhead;
  while (bytes_ > max_bytes_) {
    std::ranges::pop_heap(heap_);
    threshold_ = heap_.back().priority;
    bytes_ -= heap_.back().sentence.size() + overhead;
    heap_.pop_back();
  }
}

std::vector<std::string_view> TextSample::sentences() const {
  std::vector<std::string_view> sentences;
  sentences.reserve(heap_.size());
  for (const Entry& entry : heap_) sentences.emplace_back(entry.sentence);
  return sentences;
}

Vocabulary Vocabulary::train(const TextSample& sample, int64_t size, int64_t size_if_zero) {
  if (size < 0 || size > max_size) {
    refuse("--vocab_size is ", size, ", but must be between 1 and ", max_size, ".");
  }
  const int64_t wanted = size == 0 ? size_if_zero : size;
  const std::unordered_map<std::string, std::string> options{
      {"model_type", "bpe"},
      // Unless the special tokens fit, the trainer's error does not give the size that it needs.
      {"vocab_size", concat(std::max<int64_t>(wanted, unknown_token + 2))},
      {"hard_vocab_limit", "false"},
      {"character_coverage", "1"},
      {"pad_id", concat(padding_token)},
      {"eos_id", concat(end_token)},
      {"unk_id", concat(unknown_token)},
      {"bos_id", "-1"},
      {"num_threads", "1"},
      {"minloglevel", "2"}};
  Sentences sentences(sample);
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(options, &sentences, &model);
  if (!status.ok()) refuse_training(status.ToString(), wanted);

  Vocabulary vocabulary(std::move(model));
  if (vocabulary.size() < size) {
    refuse("a vocabulary of ", size,
           " is too large for this text. Give --vocab_size=", vocabulary.size(),
           " or less, or more text.");
  }
  return vocabulary;
}

Vocabulary::Vocabulary(std::string model)
    : model_(std::move(model)),
      processor_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  const auto status = processor_->LoadFromSerializedProto(model_);
  if (!status.ok()) refuse("the vocabulary is not a SentencePiece model: ", status.ToString());
}

int64_t Vocabulary::size() const { return processor_->GetPieceSize(); }

std::string Vocabulary::piece(int32_t token) const {
  require(token >= 0 && token < size(), "there is no token ", token);
  return processor_->IdToPiece(token);
}

std::vector<int32_t> Vocabulary::encode(std::string_view text) const {
  std::vector<int32_t> tokens;
  const auto status = processor_->Encode(text, &tokens);
  if (!status.ok()) fail("cannot encode a line: ", status.ToString());
  return tokens;
}

std::string Vocabulary::decode(std::span<const int32_t> tokens) const {
  std::string text;
  const auto status = processor_->Decode(std::vector(tokens.begin(), tokens.end()), &text);
  if (!status.ok()) fail("cannot decode tokens: ", status.ToString());
  return text;
}

}  // namespace ringtrain
