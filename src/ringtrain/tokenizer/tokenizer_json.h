#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ringtrain/io/regex.h"
#include "ringtrain/tokenizer/merges.h"

/// Hugging Face's tokenizer.json, as far as it describes a byte-level BPE.
namespace ringtrain {

/// How GPT-2 splits text into words. The ByteLevel pre-tokenizer implies it.
inline constexpr const char* gpt2_word_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

struct TokenizerJson {
  /// It is cut out of the text before anything else is done to it.
  struct AddedToken {
    std::string text;
    int32_t id;
    bool is_normalized;  ///< Whether it is looked for in the text after normalization
  };

  /// Refuses by name whatever it does not implement. `source` names the file.
  static TokenizerJson parse(std::string_view text, const std::string& source);

  std::vector<std::string> pieces;  ///< The bytes of each token
  /// The inverse of `pieces`, without the added tokens.
  std::unordered_map<std::string, int32_t> ids;
  Merges merges;
  bool ignores_merges = false;  ///< Whether a word that is a token is taken as it is
  std::vector<AddedToken> added;
  bool composes = false;        ///< Whether text is normalized to NFC
  std::vector<Regex> splits;    ///< Each splits the words that the one before it gave
  std::vector<int32_t> prefix;  ///< What the post-processor puts before a text
};

/// Tokens are spelled in printable characters there, one for each byte.
std::string spell_bytes(std::string_view bytes);

}  // namespace ringtrain
