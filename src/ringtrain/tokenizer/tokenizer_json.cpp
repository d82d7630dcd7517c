#include "ringtrain/tokenizer/tokenizer_json.h"

#include <algorithm>

#include "ringtrain/io/encoding.h"
#include "ringtrain/io/json.h"
#include "ringtrain/tokenizer/vocabulary.h"

namespace ringtrain {
namespace {

/// The printable characters of Latin-1 stand for themselves. The other bytes follow from U+0100 on.
constexpr std::array<char32_t, 256> byte_characters = [] {
  std::array<char32_t, 256> characters{};
  char32_t next = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool is_printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    characters[byte] = is_printable ? byte : next++;
  }
  return characters;
}();

constexpr std::array<char, 0x144> character_bytes = [] {
  std::array<char, 0x144> bytes{};
  for (size_t byte = 0; byte < 256; ++byte) bytes[byte_characters[byte]] = static_cast<char>(byte);
  return bytes;
}();

/// Nothing if a character stands for no byte, as in some special tokens.
std::optional<std::string> bytes_spelled_as(std::string_view spelling) {
  std::string bytes;
  for (const char32_t character : code_points(spelling)) {
    if (character >= character_bytes.size()) return std::nullopt;
    bytes += character_bytes[character];
    if (byte_characters[static_cast<uint8_t>(bytes.back())] != character) return std::nullopt;
  }
  return bytes;
}

[[noreturn]] void unsupported(const auto&... what) {
  refuse(what..., " is not supported. ringtrain reads byte-level BPE tokenizers, such as those of ",
         "GPT-2, Llama 3, Qwen2 and SmolLM2");
}

void refuse_if_set(const Json& object, const char* owner,
                   std::initializer_list<const char*> options) {
  for (const char* option : options) {
    const Json& value = member(object, option);
    if (value.is_null() || value == false || value == 0 || value == Json("")) continue;
    unsupported(owner, "'s option ", option, '=', abbreviated(value));
  }
}

/// A step of the pipeline may be absent, or be a Sequence with its steps under `key`.
void for_each_step(const Json& step, const char* key,
                   const std::function<void(const Json&)>& visit) {
  if (step.is_null()) return;
  if (member(step, "type") != "Sequence") return visit(step);
  for (const Json& inner : step.at(key)) for_each_step(inner, key, visit);
}

class Parser {
 public:
  explicit Parser(const Json& json) {
    const Json& model = json.at("model");
    if (const Json& type = member(model, "type"); !type.is_null() && type != "BPE") {
      unsupported("the model ", abbreviated(type));
    }
    refuse_if_set(model, "the model",
                  {"byte_fallback", "dropout", "continuing_subword_prefix", "end_of_word_suffix"});
    for_each_step(member(json, "normalizer"), "normalizers", [&](const Json& step) {
      if (step.at("type") != "NFC") unsupported("the normalizer ", abbreviated(step["type"]));
      result_.composes = true;
    });
    read_splits(member(json, "pre_tokenizer"));
    for_each_step(member(json, "decoder"), "decoders", [](const Json& step) {
      if (step.at("type") != "ByteLevel") unsupported("the decoder ", abbreviated(step["type"]));
    });
    read_vocabulary(model);
    read_merges(model.at("merges"));
    for (const Json& token : member(json, "added_tokens")) read_added_token(token);
    for_each_step(member(json, "post_processor"), "processors",
                  [&](const Json& step) { read_post_processor(step); });
  }

  TokenizerJson take() { return std::move(result_); }

 private:
  void read_splits(const Json& steps) {
    bool has_bytes = false;
    for_each_step(steps, "pretokenizers", [&](const Json& step) {
      const Json& type = step.at("type");
      if (has_bytes) unsupported("the pre-tokenizer ", abbreviated(type), " after ByteLevel");
      if (type == "ByteLevel") {
        refuse_if_set(step, "ByteLevel", {"add_prefix_space"});
        if (step.value("use_regex", true)) result_.splits.emplace_back(gpt2_word_pattern);
        has_bytes = true;
      } else if (type == "Digits") {
        result_.splits.emplace_back(step.value("individual_digits", false) ? R"(\p{N})"
                                                                           : R"(\p{N}+)");
      } else if (type == "Split" && step.at("pattern").contains("Regex")) {
        refuse_if_set(step, "Split", {"invert"});
        if (step.at("behavior") != "Isolated") {
          unsupported("Split's behavior ", abbreviated(step["behavior"]));
        }
        result_.splits.emplace_back(step["pattern"]["Regex"].get<std::string>());
      } else {
        unsupported("the pre-tokenizer ", abbreviated(step));
      }
    });
    if (!has_bytes) unsupported("a tokenizer without the ByteLevel pre-tokenizer");
  }

  int32_t define(const Json& id, std::string piece) {
    if (!id.is_number_unsigned() || id.get<uint64_t>() >= Vocabulary::max_size) {
      refuse("the id ", abbreviated(id), " is outside 0 to ", grouped(Vocabulary::max_size - 1));
    }
    const auto token = id.get<int32_t>();
    if (token >= std::ssize(result_.pieces)) result_.pieces.resize(token + 1);
    if (!result_.pieces[token].empty()) refuse("two tokens have the id ", token);
    result_.pieces[token] = std::move(piece);
    return token;
  }

  void read_vocabulary(const Json& model) {
    if (!model.at("vocab").is_object()) refuse("its vocab is not a JSON object");
    int bytes_with_tokens = 0;
    for (const auto& [spelling, id] : model["vocab"].items()) {
      const std::optional<std::string> bytes = bytes_spelled_as(spelling);
      const int32_t token = ids_by_spelling_[spelling] = define(id, bytes.value_or(spelling));
      if (bytes) result_.ids[*bytes] = token;
      if (bytes && bytes->size() == 1) ++bytes_with_tokens;
    }
    // Bytes without a token are dropped, as Hugging Face does when there is no unk_token.
    if (bytes_with_tokens < 256) refuse_if_set(model, "the model", {"unk_token"});
    result_.ignores_merges = model.value("ignore_merges", false);
  }

  void read_merges(const Json& merges) {
    for (const Json& merge : merges) {
      const std::vector<std::string> pair = merge.is_string()
                                                ? split(merge.get<std::string>(), ' ')
                                                : merge.get<std::vector<std::string>>();
      const auto id_of = [&](const std::string& spelling) {
        const auto found = ids_by_spelling_.find(spelling);
        if (found != ids_by_spelling_.end()) return found->second;
        refuse("the merge ", abbreviated(merge), " needs a token that the vocab lacks");
      };
      if (pair.size() != 2) refuse("the merge ", abbreviated(merge), " is not a pair");
      result_.merges.add(id_of(pair[0]), id_of(pair[1]), id_of(pair[0] + pair[1]));
    }
  }

  void read_added_token(const Json& token) {
    refuse_if_set(token, "an added token", {"single_word", "lstrip", "rstrip"});
    std::string text = token.at("content");
    if (text.empty()) refuse("an added token is empty");
    // The vocab may have it too.
    if (const auto known = ids_by_spelling_.find(text);
        known != ids_by_spelling_.end() && token.at("id") == known->second) {
      result_.pieces[known->second].clear();
    }
    const bool is_normalized = token.value("normalized", true);
    if (is_normalized && result_.composes) text = to_nfc(text);
    result_.added.push_back({text, define(token.at("id"), text), is_normalized});
  }

  void read_post_processor(const Json& step) {
    if (step.at("type") == "ByteLevel") return;  // It only changes offsets.
    if (step["type"] != "TemplateProcessing") {
      unsupported("the post-processor ", abbreviated(step["type"]));
    }
    bool is_after_text = false;
    for (const Json& item : step.at("single")) {
      if (is_after_text) unsupported("a post-processor that appends ", abbreviated(item));
      is_after_text = item.contains("Sequence");
      if (is_after_text) continue;
      const std::string name = item.at("SpecialToken").at("id");
      for (const Json& id : step.at("special_tokens").at(name).at("ids")) {
        if (!id.is_number_unsigned() || id.get<uint64_t>() >= result_.pieces.size()) {
          refuse("the post-processor names the unknown id ", abbreviated(id));
        }
        result_.prefix.push_back(id);
      }
    }
  }

  TokenizerJson result_;
  std::unordered_map<std::string, int32_t> ids_by_spelling_;
};

}  // namespace

TokenizerJson TokenizerJson::parse(std::string_view text, const std::string& source) {
  const Json json = parse_large_json(text, source);
  try {
    return Parser(json).take();
  } catch (const InputError& error) {
    refuse("cannot use ", source, ": ", error.what(), '.');
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    refuse(source, " is not a valid tokenizer.json: ", cause.substr(cause.find("] ") + 2, 200),
           ". Download or copy it again.");
  }
}

std::string spell_bytes(std::string_view bytes) {
  std::u32string characters;
  for (const unsigned char byte : bytes) characters += byte_characters[byte];
  return utf8(characters);
}

}  // namespace ringtrain
