#include "ringtrain/data/problems/documents/jsonl_row.h"

#include <algorithm>

#include "ringtrain/core/quoting.h"
#include "ringtrain/data/problems/text_reader.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

bool has_completion(const Json& row) {
  return !member(row, "prompt").is_null() && !member(row, "completion").is_null();
}

JsonlRow completion_in(const Json& row) {
  const Json& prompt = row["prompt"];
  const Json& completion = row["completion"];
  if (prompt.is_string() && completion.is_string()) return PromptAndCompletion{prompt, completion};
  if (!prompt.is_array() || !completion.is_array()) {
    refuse("\"prompt\" and \"completion\" must both be text, or both be lists of messages.");
  }
  Chat chat{chat_messages_in(prompt), prompt.size()};
  std::ranges::move(chat_messages_in(completion), std::back_inserter(chat.messages));
  return chat;
}

JsonlRow value_in(const Json& value, const std::string& field) {
  if (value.is_null()) return "";
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array() && !value.empty() && value[0].is_object())
    return Chat{chat_messages_in(value)};
  const auto is_id = [](const Json& id) { return id.is_number_unsigned() && id <= INT32_MAX; };
  if (value.is_array() && std::ranges::all_of(value, is_id))
    return value.get<std::vector<int32_t>>();
  refuse("the field '", printable(field), "' has neither text, nor messages, nor token ids.");
}

/// Every token of a document is trained on, so a mask would be ignored.
void refuse_masks(const Json& row) {
  for (const auto& [name, value] : row.items()) {
    const bool is_mask = name == "attention_mask" || name == "completion_mask" ||
                         name == "assistant_masks" || name == "loss_mask";
    const bool leaves_out = is_mask ? std::count(value.begin(), value.end(), 0) > 0
                                    : name == "labels" && value != row["input_ids"];
    if (!leaves_out) continue;
    refuse(abbreviated(name), " leaves out some of the \"input_ids\", which is not supported. ",
           "Remove any padding. To train on answers alone, give \"prompt\" and \"completion\".");
  }
}

}  // namespace

bool has_known_field(const Json& row) {
  return has_completion(row) || row.contains("messages") || row.contains("text") ||
         row.contains("input_ids");
}

JsonlRow parse_jsonl_row(std::string_view line, const std::string& text_field) {
  const Json row = parse_json(line, "the line");
  if (!row.is_object()) refuse("the line is not a JSON object.");
  if (!member(row, "tools").empty()) refuse("\"tools\" are not supported.");
  if (!text_field.empty()) {
    if (const Json* value = find_field(row, text_field)) return value_in(*value, text_field);
    refuse("there is no field '", printable(text_field),
           "'. The fields with text are: ", text_fields_of(row), '.');
  }
  if (has_completion(row)) return completion_in(row);
  if (!member(row, "messages").is_null()) return Chat{chat_messages_in(row["messages"])};
  if (row.contains("text")) return value_in(row["text"], "text");
  if (row.contains("input_ids")) {
    refuse_masks(row);
    return value_in(row["input_ids"], "input_ids");
  }
  if (member(row, "conversations").is_array()) {
    refuse(
        "this is ShareGPT's layout. Convert it to \"messages\", each with a \"role\" and a "
        "\"content\".");
  }
  refuse(
      "there is no \"text\", no \"messages\", and no \"prompt\" with \"completion\". Rename the "
      "fields, or choose one with --text_field. The fields with text are: ",
      text_fields_of(row), '.');
}

}  // namespace ringtrain
