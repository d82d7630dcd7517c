#include "ringtrain/tokenizer/text_sample.h"

#include <algorithm>

#include "ringtrain/io/encoding.h"

namespace ringtrain {
namespace {

/// SentencePiece's trainer skips sentences that are much longer.
constexpr size_t max_sentence_bytes = 4096;

/// Where to cut a long line: at a space if there is one, and otherwise between two characters.
size_t sentence_end(std::string_view line) {
  if (line.size() <= max_sentence_bytes) return line.size();
  const size_t space = line.rfind(' ', max_sentence_bytes);
  if (space != std::string_view::npos && space > 0) return space;
  return character_start(line, max_sentence_bytes);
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

}  // namespace ringtrain
