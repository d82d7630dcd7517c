#include "ringtrain/tokenizer/byte_level_bpe.h"

#include <algorithm>
#include <utility>

#include "ringtrain/core/error.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/io/unicode.h"

namespace ringtrain {

/// The state of one call of encode().
class ByteLevelBpe::Encoder {
 public:
  explicit Encoder(const ByteLevelBpe& bpe) : bpe_(bpe), splits_(bpe.json_.splits) {}

  std::vector<int32_t> encode(std::string_view text) {
    between_added_tokens(text, /*is_normalized=*/false, [&](std::string_view raw) {
      const std::string composed = bpe_.json_.composes ? to_nfc(raw) : "";
      between_added_tokens(bpe_.json_.composes ? composed : raw, /*is_normalized=*/true,
                           [&](std::string_view plain) { add_words(plain); });
    });
    return std::move(tokens_);
  }

 private:
  /// Adds the added tokens of one kind, leftmost and then longest first, and visits the rest.
  void between_added_tokens(std::string_view text, bool is_normalized, const auto& visit) {
    size_t start = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      if (!bpe_.added_starts_[static_cast<uint8_t>(text[at])]) continue;
      const auto found = std::ranges::find_if(bpe_.json_.added, [&](const auto& token) {
        return token.is_normalized == is_normalized && text.substr(at).starts_with(token.text);
      });
      if (found == bpe_.json_.added.end()) continue;
      if (at > start) visit(text.substr(start, at - start));
      tokens_.push_back(found->id);
      start = at + found->text.size();
      at = start - 1;
    }
    if (start < text.size()) visit(text.substr(start));
  }

  void add_words(std::string_view text) {
    std::vector<std::string_view> words{text};
    for (Regex& pattern : splits_) {
      for (const std::string_view word : std::exchange(words, {})) pattern.split(word, words);
    }
    // Most words repeat, so each is merged once and later copied from its first place in `tokens_`.
    std::unordered_map<std::string_view, std::pair<size_t, size_t>> places;
    for (const std::string_view word : words) {
      const auto [place, is_new] = places.try_emplace(word, tokens_.size(), 0);
      auto& [first, end] = place->second;
      if (is_new) {
        add_word(word);
        end = tokens_.size();
      } else {
        for (size_t at = first; at < end; ++at) tokens_.push_back(tokens_[at]);
      }
    }
  }

  void add_word(std::string_view word) {
    if (bpe_.json_.ignores_merges) {
      const auto whole = bpe_.json_.ids.find(std::string(word));
      if (whole != bpe_.json_.ids.end()) return tokens_.push_back(whole->second);
    }
    word_.clear();
    for (const unsigned char byte : word) {
      if (bpe_.byte_tokens_[byte] >= 0) word_.push_back(bpe_.byte_tokens_[byte]);
    }
    bpe_.json_.merges.apply(word_);
    tokens_.insert(tokens_.end(), word_.begin(), word_.end());
  }

  const ByteLevelBpe& bpe_;
  std::vector<Regex> splits_;
  std::vector<int32_t> word_;
  std::vector<int32_t> tokens_;
};

ByteLevelBpe::ByteLevelBpe(TokenizerFiles files)
    : files_(std::move(files)),
      packed_(files_.pack()),
      json_(TokenizerJson::parse(files_.texts["tokenizer.json"], files_.source)) {
  for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    const auto found = json_.ids.find(std::string(1, static_cast<char>(byte)));
    byte_tokens_[byte] = found == json_.ids.end() ? -1 : found->second;
  }
  std::ranges::stable_sort(json_.added, std::greater(),
                           [](const auto& token) { return token.text.size(); });
  for (const auto& token : json_.added) added_starts_.set(static_cast<uint8_t>(token.text[0]));

  const std::string end_text = files_.special_token("eos_token");
  const std::optional<int32_t> end = find(end_text);
  if (end_text.empty() || !end) {
    refuse(files_.source, " has no end-of-text token",
           end_text.empty() ? "" : " named " + printable(end_text),
           ". Name one of its tokens as \"eos_token\" in a tokenizer_config.json beside it.");
  }
  special_ = {.start = json_.prefix.empty() ? *end : json_.prefix.back(),
              .end = *end,
              .first_in_text = 0,
              .prefix = json_.prefix};
  for (const int64_t id : files_.stop_ids()) {
    if (id >= 0 && id < size()) special_.stops.push_back(static_cast<int32_t>(id));
  }
}

std::optional<int32_t> ByteLevelBpe::find(const std::string& text) const {
  const auto added = std::ranges::find(json_.added, text, &TokenizerJson::AddedToken::text);
  if (added != json_.added.end()) return added->id;
  const auto plain = json_.ids.find(text);
  return plain == json_.ids.end() ? std::nullopt : std::optional(plain->second);
}

std::vector<int32_t> ByteLevelBpe::encode(std::string_view text) const {
  return Encoder(*this).encode(text);
}

std::string ByteLevelBpe::decode(std::span<const int32_t> tokens) const {
  std::string text;
  for (const int32_t token : tokens) {
    // A model may have more rows than its tokenizer has tokens.
    if (token >= 0 && token < size()) text += json_.pieces[token];
  }
  return text;
}

// Every published pattern ends a word between a letter or a digit and a space, a line end, or one
// of these signs. The last two are for Chinese and Japanese.
auto ByteLevelBpe::last_cut(std::string_view text) const -> std::optional<Cut> {
  const auto starts_word = [](std::string_view rest) {
    return std::string_view(" \t\r\n,;").find(rest[0]) != std::string_view::npos ||
           rest.starts_with("\uFF0C") || rest.starts_with("\u3002");
  };
  for (size_t at = text.size(); at-- > 1;) {
    if (!starts_word(text.substr(at))) continue;
    const size_t start = character_start(text, at - 1);
    const char32_t before = code_points(text.substr(start, at - start)).back();
    const auto may_span = [&](const auto& token) {
      return token.text.find(text.substr(at - 1, 2)) != std::string::npos;
    };
    if ((is_letter(before) || is_number(before)) && std::ranges::none_of(json_.added, may_span)) {
      return Cut{at, at};
    }
  }
  return std::nullopt;
}

int64_t ByteLevelBpe::lost_bytes(std::string_view text) const {
  return std::ranges::count_if(text, [&](unsigned char byte) { return byte_tokens_[byte] < 0; });
}

}  // namespace ringtrain
