#include "ringtrain/tokenizer/vocabulary.h"

#include <sentencepiece_processor.h>

#include <algorithm>

#include "ringtrain/core/error.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/tokenizer/special_characters.h"

namespace ringtrain {
namespace {

/// Byte 0 if there are byte tokens, and otherwise the digit 0.
constexpr int32_t first_ordinary_token = unknown_token + 1;
constexpr int64_t max_code_point = 0x10FFFF;
constexpr char32_t replacement_character = U'\uFFFD';

template <class Piece>
std::vector<Piece> pieces_of(const sentencepiece::SentencePieceProcessor& processor,
                             std::string_view text) {
  std::vector<Piece> pieces;
  const auto status = processor.Encode(text, &pieces);
  if (!status.ok()) fail("cannot encode a line: ", status.ToString());
  return pieces;
}

}  // namespace

Vocabulary::Vocabulary(std::string model)
    : model_(std::move(model)),
      processor_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  const auto status = processor_->LoadFromSerializedProto(model_);
  if (!status.ok()) refuse("the vocabulary is not a SentencePiece model: ", status.ToString());
  const int64_t base = size() - first_ordinary_token;
  if (base < 2) return;
  if (processor_->IsByte(first_ordinary_token)) {
    fallback_ = Fallback::bytes;
  } else if (decode_pieces({unknown_token}) == substitute) {
    fallback_ = Fallback::digits;
    for (int64_t left = max_code_point; left > 0; left /= base) ++digits_;
  }
}

int64_t Vocabulary::size() const { return processor_->GetPieceSize(); }

std::string Vocabulary::piece(int32_t token) const {
  require(token >= 0 && token < size(), "there is no token ", token);
  return processor_->IdToPiece(token);
}

std::vector<int32_t> Vocabulary::encode(std::string_view text) const {
  if (fallback_ == Fallback::none) return pieces_of<int32_t>(*processor_, text);
  const std::string safe = replaced(std::string(text), space_symbol, substitute);
  std::vector<int32_t> found = pieces_of<int32_t>(*processor_, safe);
  if (safe.size() == text.size() && std::ranges::count(found, unknown_token) == 0) return found;

  // What each substitute in `safe` stands for.
  std::u32string originals = code_points(text);
  std::erase_if(originals, [](char32_t one) { return one != U'\u2581' && one != U'\x1a'; });
  auto original = originals.begin();
  const auto surfaces = pieces_of<std::string>(*processor_, safe);
  std::vector<int32_t> tokens;
  for (size_t at = 0; at < found.size(); ++at) {
    if (found[at] == unknown_token) {
      for (const char32_t one : code_points(surfaces[at]))
        spell(one == U'\x1a' ? *original++ : one, tokens);
    } else if (fallback_ == Fallback::bytes && found[at] == first_ordinary_token + substitute[0]) {
      spell(*original++, tokens);
    } else {
      tokens.push_back(found[at]);
    }
  }
  return tokens;
}

// No subword spans a space, and SentencePiece puts one before every text.
auto Vocabulary::last_cut(std::string_view text) const -> std::optional<Cut> {
  for (size_t next = text.size(); next-- > 2;) {
    if (text[next - 1] == ' ' && text[next] != ' ' && text[next - 2] != ' ')
      return Cut{next - 1, next};
  }
  return std::nullopt;
}

int64_t Vocabulary::lost_bytes(std::string_view text) const {
  if (fallback_ != Fallback::none) return 0;
  return std::ranges::count(text, '\n') + std::ranges::count(encode(text), unknown_token);
}

void Vocabulary::spell(char32_t character, std::vector<int32_t>& tokens) const {
  if (fallback_ == Fallback::bytes) {
    for (const unsigned char byte : utf8({&character, 1}))
      tokens.push_back(first_ordinary_token + byte);
    return;
  }
  tokens.push_back(unknown_token);
  const auto base = static_cast<char32_t>(size() - first_ordinary_token);
  for (size_t digit = 0; digit < digits_; ++digit, character /= base) {
    tokens.push_back(first_ordinary_token + static_cast<int32_t>(character % base));
  }
}

// A model may write any tokens as the digits.
char32_t Vocabulary::read_digits(std::span<const int32_t> digits) const {
  if (digits.size() < digits_ || std::ranges::min(digits) < first_ordinary_token)
    return replacement_character;
  int64_t value = 0;
  for (size_t at = digits.size(); at-- > 0;) {
    value = value * (size() - first_ordinary_token) + digits[at] - first_ordinary_token;
  }
  return value > max_code_point ? replacement_character : static_cast<char32_t>(value);
}

std::string Vocabulary::decode(std::span<const int32_t> tokens) const {
  if (fallback_ != Fallback::digits) return decode_pieces({tokens.begin(), tokens.end()});
  std::vector<int32_t> without_digits;
  std::u32string spelled;
  while (!tokens.empty()) {
    without_digits.push_back(tokens[0]);
    const size_t digits = tokens[0] == unknown_token ? std::min(digits_, tokens.size() - 1) : 0;
    if (tokens[0] == unknown_token) spelled += read_digits(tokens.subspan(1, digits));
    tokens = tokens.subspan(1 + digits);
  }
  std::u32string text = code_points(decode_pieces(without_digits));
  auto next = spelled.begin();
  for (char32_t& character : text) {
    if (character == U'\x1a' && next != spelled.end()) character = *next++;
  }
  return utf8(text);
}

std::string Vocabulary::decode_pieces(const std::vector<int32_t>& tokens) const {
  std::string text;
  const auto status = processor_->Decode(tokens, &text);
  if (!status.ok()) fail("cannot decode tokens: ", status.ToString());
  return text;
}

}  // namespace ringtrain
