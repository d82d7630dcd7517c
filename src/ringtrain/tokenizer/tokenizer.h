#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringtrain/nn/examples.h"

namespace ringtrain {

/// The defaults are those of a SentencePiece vocabulary, and of a problem without a tokenizer.
struct SpecialTokens {
  int32_t start = padding_token;  ///< What a model sees before the first token of a line
  int32_t end = end_token;        ///< It follows each line and each document
  /// The lowest token that text can have. Padding lies below it, if there is such a token.
  int32_t first_in_text = end_token;
  std::vector<int32_t> prefix;  ///< They precede each document and prompt, as Llama 3's BOS does
  std::vector<int32_t> stops;   ///< Besides `end`, these end generated text

  bool operator==(const SpecialTokens&) const = default;
};

/// Turns text into tokens and back. Any number of threads may use one at a time.
class Tokenizer {
 public:
  /// The text before `end` and the text from `next` on can be encoded apart.
  struct Cut {
    size_t end;
    size_t next;
  };

  Tokenizer() = default;
  Tokenizer(const Tokenizer&) = default;
  Tokenizer& operator=(const Tokenizer&) = default;
  virtual ~Tokenizer() = default;

  /// The bytes that data sets and checkpoints store, and that load_tokenizer() takes.
  virtual const std::string& model() const = 0;
  virtual int64_t size() const = 0;
  virtual std::string piece(int32_t token) const = 0;
  virtual SpecialTokens special_tokens() const { return {}; }

  /// Adds no special tokens.
  virtual std::vector<int32_t> encode(std::string_view text) const = 0;
  /// The result may end in the middle of a character.
  virtual std::string decode(std::span<const int32_t> tokens) const = 0;
  /// The last place where cutting the text changes none of its tokens, whatever text follows.
  virtual std::optional<Cut> last_cut(std::string_view text) const = 0;
  /// How many bytes of the text encode() loses, because the tokenizer has no token for them.
  virtual int64_t lost_bytes(std::string_view text) const = 0;
};

std::unique_ptr<Tokenizer> load_tokenizer(std::string model);

/// Whether every token of `data` has the same number and meaning in `model`.
bool can_read(const Tokenizer& model, const Tokenizer& data);

}  // namespace ringtrain
