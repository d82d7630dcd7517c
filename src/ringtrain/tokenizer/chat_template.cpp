#include "ringtrain/tokenizer/chat_template.h"

#include <algorithm>
#include <ctime>
#include <iomanip>
#include <utility>

#include "ringtrain/core/quoting.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

constexpr const char* without_chat =
    " Use \"prompt\" and \"completion\", and write the model's format into the prompts.";

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Whether the template only loops over the messages. Any other word may be text that it adds.
bool has_only_plain_words(const std::string& source) {
  constexpr std::string_view known =
      " add_generation_prompt and assistant bos_token content defined elif else endfor "
      "endgeneration endif eot_id end_header_id false first for generation if im_end im_start in "
      "index0 is last loop loop_messages message messages not or role set start_header_id system "
      "trim user 0 ";
  std::vector<std::string_view> pieces;
  Regex(R"(\w+)").split(source, pieces);
  return std::ranges::all_of(pieces, [&](std::string_view piece) {
    const bool is_word = std::isalnum(static_cast<unsigned char>(piece[0])) != 0;
    return is_word ? has(known, concat(' ', piece, ' '))
                   : piece.find_first_not_of("{}%-+'\"[]()<>|=!. \t\r\n") == std::string_view::npos;
  });
}

/// Removes the system turn that a ChatML template adds if the chat has none, and returns its text.
std::optional<std::string> take_default_system(std::string& source) {
  constexpr std::string_view header = "<|im_start|>system\n";
  for (size_t at = source.find(header); at != std::string::npos; at = source.find(header, at + 1)) {
    const size_t first = at + header.size();
    std::string text = source.substr(first, source.find("<|im_end|>", first) - first);
    if (has(text, "{") || has(text, "}") || has(text, " + ") || has(text, "\\")) continue;
    source.erase(first, text.size());
    return text;
  }
  return std::nullopt;
}

/// Llama 3.1 has a fixed date, and later versions have today's.
std::string llama_preamble(bool has_clock) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return concat("Cutting Knowledge Date: December 2023\nToday Date: ",
                has_clock ? concat(std::put_time(&local, "%d %b %Y")) : "26 Jul 2024", "\n\n");
}

/// Jinja's trim, which removes what Python counts as white space.
std::string trimmed(const std::string& text) {
  constexpr std::u32string_view spaces =
      U" \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
      U"\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000";
  std::u32string characters = code_points(text);
  characters.erase(characters.find_last_not_of(spaces) + 1);
  return utf8(characters.erase(0, characters.find_first_not_of(spaces)));
}

}  // namespace

std::vector<ChatMessage> chat_messages_in(const Json& messages) {
  if (!messages.is_array() || messages.empty()) refuse("\"messages\" must be a list of messages.");
  std::vector<ChatMessage> chat;
  for (const Json& message : messages) {
    const Json& role = member(message, "role");
    if (!member(message, "tool_calls").empty()) refuse("tool calls are not supported.");
    if (const Json& weight = member(message, "weight"); !weight.is_null() && weight != 1) {
      refuse("a message's \"weight\" is not supported. To train on the last answer alone, give ",
             "the messages before it as \"prompt\", and the answer as \"completion\".");
    }
    if (role != "system" && role != "user" && role != "assistant") {
      refuse("a message has the role ", abbreviated(role),
             ", but each needs a \"role\" of system, user or assistant.");
    }
    if (!member(message, "content").is_string())
      refuse("a message has no text as its \"content\".");
    chat.push_back({role, message["content"]});
  }
  return chat;
}

void Conversation::add(std::span<const int32_t> more, bool are_answers) {
  tokens.insert(tokens.end(), more.begin(), more.end());
  is_answer.resize(tokens.size(), are_answers ? 1 : 0);
}

void Conversation::add(const Tokenizer& tokenizer, const std::string& prompt,
                       const std::string& answer) {
  const std::vector<int32_t> both = tokenizer.encode(prompt + answer);
  const auto first_answer = std::ranges::mismatch(both, tokenizer.encode(prompt)).in1;
  add({both.begin(), first_answer}, false);
  add({first_answer, both.end()}, true);
}

ChatTemplate::ChatTemplate(const Tokenizer& tokenizer)
    : tokenizer_(dynamic_cast<const ByteLevelBpe*>(&tokenizer)) {
  const auto has_tokens = [&](const Family& family) {
    return tokenizer_ != nullptr && tokenizer_->find(family.before_role) &&
           tokenizer_->find(family.end_of_turn);
  };
  const std::string source = tokenizer_ != nullptr ? tokenizer_->files().chat_template() : "";
  if (source.empty()) {
    family_ = has_tokens(chatml) ? &chatml : &llama3;
    if (!has_tokens(*family_)) {
      refuse("this tokenizer has no chat template, and no tokens for ChatML or Llama 3's.",
             without_chat);
    }
    opening_ = tokenizer.decode(tokenizer.special_tokens().prefix);
  } else if (!recognize(replaced(source, "\\n", "\n")) || !has_tokens(*family_)) {
    refuse("this tokenizer's chat template is not supported: only ChatML and Llama 3's are.",
           without_chat);
  }
  end_of_turn_ = tokenizer_->find(family_->end_of_turn).value_or(0);
}

bool ChatTemplate::recognize(std::string source) {
  family_ = has(source, chatml.before_role) ? &chatml : &llama3;
  if (!has(source, family_->before_role) || !has(source, family_->end_of_turn)) return false;
  if (has(source, "bos_token")) opening_ = tokenizer_->files().special_token("bos_token");
  trims_ = has(source, "trim");
  if (family_ == &chatml) default_system_ = take_default_system(source);
  if (has_only_plain_words(source)) return true;

  // These two add more only for tools. Their descendants for reasoning rewrite the answers.
  if (has(source, "think")) return false;
  if (family_ == &chatml) {
    return default_system_ && has(source, "function signatures within <tools></tools> XML tags");
  }
  default_system_ = "";
  system_preamble_ = llama_preamble(has(source, "strftime_now"));
  return has(source, "Cutting Knowledge Date: December 2023\n") && has(source, "26 Jul 2024");
}

Conversation ChatTemplate::encode(std::span<const ChatMessage> messages,
                                  bool asks_for_answer) const {
  Conversation conversation;
  // A turn ends with an added token, so no token spans two turns.
  std::string before = opening_;
  const auto header_of = [&](std::string_view role) {
    return concat(std::exchange(before, family_->after_turn), family_->before_role, role,
                  family_->after_role);
  };
  const auto add_turn = [&](const ChatMessage& message) {
    const bool has_preamble = conversation.tokens.empty() && message.role == "system";
    const std::string text =
        concat(has_preamble ? system_preamble_ : "",
               trims_ ? trimmed(message.content) : message.content, family_->end_of_turn);
    if (message.role == "assistant")
      return conversation.add(*tokenizer_, header_of(message.role), text);
    conversation.add(tokenizer_->encode(header_of(message.role) + text), false);
  };
  if (default_system_ && messages[0].role != "system") add_turn({"system", *default_system_});
  for (const ChatMessage& message : messages) add_turn(message);
  if (asks_for_answer) conversation.add(tokenizer_->encode(header_of("assistant")), false);
  return conversation;
}

TokenizerFiles ChatTemplate::files() const {
  TokenizerFiles files = tokenizer_->files();
  files.add_stop_ids({tokenizer_->special_tokens().end, end_of_turn_});
  if (!files.chat_template().empty()) return files;
  const auto quoted = [](std::string_view text) {
    return concat('\'', replaced(text, '\n', "\\n"), '\'');
  };
  const std::string role = quoted(family_->before_role) + " + ";
  const std::string after_role = " + " + quoted(family_->after_role);
  files.texts["chat_template.jinja"] =
      concat(opening_.empty() ? "" : "{{ bos_token }}", "{% for message in messages %}{{ ", role,
             "message.role", after_role, " + message.content + ",
             quoted(concat(family_->end_of_turn, family_->after_turn)),
             " }}{% endfor %}{% if add_generation_prompt %}{{ ", role, "'assistant'", after_role,
             " }}{% endif %}");
  return files;
}

}  // namespace ringtrain
