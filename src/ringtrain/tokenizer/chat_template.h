#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ringtrain/tokenizer/byte_level_bpe.h"

namespace ringtrain {

struct ChatMessage {
  std::string role;  ///< "system", "user" or "assistant"
  std::string content;
};

/// Refuses anything but an array of such messages. The caller adds where it was found.
std::vector<ChatMessage> chat_messages_in(const nlohmann::ordered_json& messages);

/// Tokens, of which a model is trained to predict only the answers.
struct Conversation {
  std::vector<int32_t> tokens;
  std::vector<uint8_t> is_answer;

  void add(std::span<const int32_t> more, bool are_answers);
  /// Encodes the two as one text. A token that spans both belongs to the answer.
  void add(const Tokenizer& tokenizer, const std::string& prompt, const std::string& answer);
};

/// How a tokenizer lays out a chat. It recognizes the ChatML and the Llama 3 templates by their
/// source, because it cannot run Jinja.
class ChatTemplate {
 public:
  /// Refuses any other template. For a tokenizer without one, it takes the plain form of the family
  /// whose special tokens the tokenizer has.
  explicit ChatTemplate(const Tokenizer& tokenizer);

  /// With `asks_for_answer`, it ends with the header of the assistant's next turn.
  Conversation encode(std::span<const ChatMessage> messages, bool asks_for_answer) const;
  int32_t end_of_turn() const { return end_of_turn_; }
  /// The tokenizer's files, with end_of_turn() as a stop, and with this template if they had none.
  TokenizerFiles files() const;

 private:
  struct Family {
    const char* before_role;
    const char* after_role;
    const char* end_of_turn;
    const char* after_turn;
  };
  static constexpr Family chatml{"<|im_start|>", "\n", "<|im_end|>", "\n"};
  static constexpr Family llama3{"<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>", ""};

  bool recognize(std::string source);

  const ByteLevelBpe* tokenizer_;
  const Family* family_ = nullptr;
  int32_t end_of_turn_ = 0;
  std::string opening_;  ///< The text of the BOS token, if the template starts with it
  std::optional<std::string> default_system_;
  std::string system_preamble_;
  bool trims_ = false;
};

}  // namespace ringtrain
