#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringtrain/tokenizer/text_sample.h"
#include "ringtrain/tokenizer/tokenizer.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace ringtrain {

constexpr int32_t unknown_token = 2;

/// SentencePiece BPE subwords. The first three are padding_token, end_token and unknown_token.
///
/// A vocabulary from train() gives back any UTF-8 text exactly. A character without a subword is
/// spelled with byte tokens. If the vocabulary is too small to spare 256 of those, it is spelled as
/// unknown_token and then its code point, with ordinary tokens as the digits.
class Vocabulary : public Tokenizer {
 public:
  static constexpr int64_t default_size = 8192;
  static constexpr int64_t max_size = 1'000'000;

  /// The result is smaller than `size` if the text has too few subwords, and a size that is far too
  /// large is refused. A size of 0 means `size_if_zero`, which is never refused.
  static Vocabulary train(const TextSample& sample, int64_t size,
                          int64_t size_if_zero = default_size);
  /// Takes the bytes that model() returned, in any release.
  explicit Vocabulary(std::string model);

  const std::string& model() const override { return model_; }
  int64_t size() const override;
  std::string piece(int32_t token) const override;

  /// Does not append end_token.
  std::vector<int32_t> encode(std::string_view text) const override;
  std::string decode(std::span<const int32_t> tokens) const override;
  std::optional<Cut> last_cut(std::string_view text) const override;
  int64_t lost_bytes(std::string_view text) const override;

 private:
  /// How a character without a subword is written. The first release's vocabularies lose it.
  enum class Fallback : uint8_t { none, bytes, digits };

  std::string decode_pieces(const std::vector<int32_t>& tokens) const;
  void spell(char32_t character, std::vector<int32_t>& tokens) const;
  char32_t read_digits(std::span<const int32_t> digits) const;

  std::string model_;
  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
  Fallback fallback_ = Fallback::none;
  size_t digits_ = 0;  ///< Per code point
};

}  // namespace ringtrain
