#pragma once

#include <bitset>

#include "ringtrain/tokenizer/text_sample.h"
#include "ringtrain/tokenizer/tokenizer.h"
#include "ringtrain/tokenizer/tokenizer_files.h"
#include "ringtrain/tokenizer/tokenizer_json.h"

namespace ringtrain {

/// The tokenizer of GPT-2, Llama 3, Qwen2 and SmolLM2. It cuts out the added tokens, splits the
/// rest into words, and merges the bytes of each word. Its ids are those of Hugging Face's library.
class ByteLevelBpe final : public Tokenizer {
 public:
  /// One token for each byte, and the special tokens of a learned tokenizer.
  static constexpr int64_t min_size = 256 + 3;

  explicit ByteLevelBpe(TokenizerFiles files);
  /// Learns a lossless tokenizer, which is smaller than `size` if the text has too few subwords.
  static ByteLevelBpe train(const TextSample& sample, int64_t size);

  const std::string& model() const override { return packed_; }
  int64_t size() const override { return std::ssize(json_.pieces); }
  std::string piece(int32_t token) const override { return json_.pieces.at(token); }
  SpecialTokens special_tokens() const override { return special_; }

  std::vector<int32_t> encode(std::string_view text) const override;
  std::string decode(std::span<const int32_t> tokens) const override;
  std::optional<Cut> last_cut(std::string_view text) const override;
  int64_t lost_bytes(std::string_view text) const override;

  const TokenizerFiles& files() const { return files_; }
  /// The id of the token with exactly this text.
  std::optional<int32_t> find(const std::string& text) const;

 private:
  class Encoder;

  TokenizerFiles files_;
  std::string packed_;
  TokenizerJson json_;                      ///< Its added tokens are sorted with the longest first
  std::array<int32_t, 256> byte_tokens_{};  ///< Negative for a byte that has none
  std::bitset<256> added_starts_;           ///< The first bytes of the added tokens
  SpecialTokens special_;
};

}  // namespace ringtrain
