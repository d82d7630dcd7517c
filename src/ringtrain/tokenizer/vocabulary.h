#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringtrain/core/random.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace ringtrain {

constexpr int32_t unknown_token = 2;

/// A uniform sample of a corpus, of bounded size. The same lines give the same sample.
class TextSample {
 public:
  explicit TextSample(size_t max_bytes = 16 << 20) : max_bytes_(max_bytes) {}

  void add(std::string_view line);
  std::vector<std::string_view> sentences() const;

 private:
  struct Entry {
    uint32_t priority;
    std::string sentence;

    auto operator<=>(const Entry&) const = default;
  };

  void offer(std::string_view sentence);

  size_t max_bytes_;
  size_t bytes_ = 0;
  uint32_t threshold_ = UINT32_MAX;  ///< The lowest priority that has been evicted
  RandomStream random_{0};
  std::vector<Entry> heap_;
};

/// SentencePiece BPE subwords. The first three are padding_token, end_token and unknown_token.
class Vocabulary {
 public:
  static constexpr int64_t default_size = 8192;

  /// Refuses a size that is too large or too small for the text. A size of 0 means `size_if_zero`,
  /// or fewer if the text is too small for that.
  static Vocabulary train(const TextSample& sample, int64_t size,
                          int64_t size_if_zero = default_size);
  /// Takes the bytes that model() returned.
  explicit Vocabulary(std::string model);

  const std::string& model() const { return model_; }
  int64_t size() const;
  std::string piece(int32_t token) const;

  /// Does not append end_token.
  std::vector<int32_t> encode(std::string_view text) const;
  std::string decode(std::span<const int32_t> tokens) const;

 private:
  std::string model_;
  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

}  // namespace ringtrain
