#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <variant>
#include <vector>

#include "ringtrain/tokenizer/chat_template.h"

namespace ringtrain {

struct PromptAndCompletion {
  std::string prompt;
  std::string completion;
};

/// A chat, whose messages before `first_trained` are context even if they are the assistant's.
struct Chat {
  std::vector<ChatMessage> messages;
  size_t first_trained = 0;
};

/// What one line of JSONL holds: a document as text or as tokens, or a conversation.
using JsonlRow = std::variant<std::string, std::vector<int32_t>, PromptAndCompletion, Chat>;

/// Whether parse_jsonl_row() would know what to read without --text_field.
bool has_known_field(const nlohmann::ordered_json& row);

/// Reads `text_field` if that is given. Otherwise it reads the first that the row has of `prompt`
/// with `completion`, `messages`, `text` and `input_ids`. The caller adds the place to an error.
JsonlRow parse_jsonl_row(std::string_view line, const std::string& text_field);

}  // namespace ringtrain
