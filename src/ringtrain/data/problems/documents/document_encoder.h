#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/data/problems/documents/document_reader.h"

namespace ringtrain {

struct EncodingCounts {
  int64_t empty = 0;       ///< Documents that were left out
  int64_t unanswered = 0;  ///< Conversations that were left out
  int64_t chats = 0;
  int64_t longest_conversation = 0;
  int64_t lost_bytes = 0;

  void operator+=(const EncodingCounts& more);
};

struct EncodedText {
  std::vector<int32_t> stream;
  std::vector<Conversation> conversations;
  EncodingCounts counts;
};

/// Turns raw text into what a data set stores. Any number of threads may use one at a time.
class DocumentEncoder {
 public:
  DocumentEncoder(const Tokenizer& tokenizer, const DatagenSettings& settings);

  EncodedText encode(std::span<const RawText> texts) const;
  /// The tokenizer to store. After chats, it has the template that they were encoded with.
  std::string vocabulary(const EncodingCounts& counts) const;

 private:
  void add_part(std::span<const int32_t> tokens, bool is_first, bool is_last,
                EncodedText& to) const;
  void add(const std::string& document, EncodedText& to) const;
  void add(const std::vector<int32_t>& document, EncodedText& to) const;
  void add(const PromptAndCompletion& pair, EncodedText& to) const;
  void add(const Chat& chat, EncodedText& to) const;

  const Tokenizer& tokenizer_;
  const DatagenSettings& settings_;
  SpecialTokens special_;
  std::optional<ChatTemplate> template_;
  std::string why_no_template_;
};

}  // namespace ringtrain
