#include "ringtrain/data/problems/documents/document_encoder.h"

#include <algorithm>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

/// Drops what follows the last answer, because nothing is predicted from it.
void keep(Conversation conversation, EncodedText& to) {
  auto& [tokens, is_answer] = conversation;
  while (!is_answer.empty() && is_answer.back() == 0) is_answer.pop_back();
  tokens.resize(is_answer.size());
  if (tokens.size() < 2) {
    ++to.counts.unanswered;
    return;
  }
  to.counts.longest_conversation = std::max(to.counts.longest_conversation, std::ssize(tokens));
  to.conversations.push_back(std::move(conversation));
}

}  // namespace

void EncodingCounts::operator+=(const EncodingCounts& more) {
  empty += more.empty;
  unanswered += more.unanswered;
  chats += more.chats;
  longest_conversation = std::max(longest_conversation, more.longest_conversation);
  lost_bytes += more.lost_bytes;
}

DocumentEncoder::DocumentEncoder(const Tokenizer& tokenizer, const DatagenSettings& settings)
    : tokenizer_(tokenizer), settings_(settings), special_(tokenizer.special_tokens()) {
  try {
    template_.emplace(tokenizer);
  } catch (const InputError& error) {
    why_no_template_ = error.what();  // That matters only if the data has chats.
  }
}

EncodedText DocumentEncoder::encode(std::span<const RawText> texts) const {
  EncodedText encoded;
  for (const RawText& raw : texts) {
    if (raw.file->kind == DocumentFile::Kind::jsonl) {
      raw.with_row(settings_, [&](const JsonlRow& row) {
        std::visit([&](const auto& content) { add(content, encoded); }, row);
      });
    } else {
      encoded.counts.lost_bytes += tokenizer_.lost_bytes(raw.text);
      add_part(tokenizer_.encode(raw.text), raw.is_first, raw.is_last, encoded);
    }
  }
  return encoded;
}

std::string DocumentEncoder::vocabulary(const EncodingCounts& counts) const {
  return template_ && counts.chats > 0 ? template_->files().pack() : tokenizer_.model();
}

void DocumentEncoder::add_part(std::span<const int32_t> tokens, bool is_first, bool is_last,
                               EncodedText& to) const {
  if (tokens.empty() && is_first && is_last) {
    ++to.counts.empty;
    return;
  }
  if (is_first) std::ranges::copy(special_.prefix, std::back_inserter(to.stream));
  to.stream.insert(to.stream.end(), tokens.begin(), tokens.end());
  if (is_last) to.stream.push_back(special_.end);
}

void DocumentEncoder::add(const std::string& document, EncodedText& to) const {
  to.counts.lost_bytes += tokenizer_.lost_bytes(document);
  add_part(tokenizer_.encode(document), true, true, to);
}

void DocumentEncoder::add(const std::vector<int32_t>& document, EncodedText& to) const {
  if (document.empty()) return add_part({}, true, true, to);
  if (const int32_t id = std::ranges::max(document); id >= tokenizer_.size()) {
    refuse("it has the token ", id, ", but the tokenizer has only ", grouped(tokenizer_.size()),
           ". Give the --tokenizer that the file was made with.");
  }
  add_part(document, /*is_first=*/false, document.back() != special_.end, to);
}

void DocumentEncoder::add(const PromptAndCompletion& pair, EncodedText& to) const {
  to.counts.lost_bytes += tokenizer_.lost_bytes(pair.prompt + pair.completion);
  Conversation conversation;
  conversation.add(special_.prefix, false);
  conversation.add(tokenizer_, pair.prompt, pair.completion);
  if (conversation.tokens.empty() || conversation.tokens.back() != special_.end) {
    conversation.add({&special_.end, 1}, true);
  }
  keep(std::move(conversation), to);
}

void DocumentEncoder::add(const Chat& chat, EncodedText& to) const {
  if (!template_) refuse(why_no_template_);
  ++to.counts.chats;
  for (const ChatMessage& message : chat.messages) {
    to.counts.lost_bytes += tokenizer_.lost_bytes(message.content);
  }
  Conversation conversation = template_->encode(chat.messages, /*asks_for_answer=*/false);
  if (chat.first_trained > 0) {
    const auto context = std::span(chat.messages).first(chat.first_trained);
    std::fill_n(conversation.is_answer.begin(), template_->encode(context, false).tokens.size(), 0);
  }
  keep(std::move(conversation), to);
}

}  // namespace ringtrain
