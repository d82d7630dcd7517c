#pragma once

#include <map>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"

namespace ringtrain {

/// The files of a Hugging Face tokenizer. Data sets and checkpoints keep them whole, so that an
/// export hands on what was given.
struct TokenizerFiles {
  /// Reads a model's folder, or a tokenizer.json and the files beside it.
  static TokenizerFiles read(const Path& folder_or_file);

  /// One JSON object, with each file's text under its name.
  std::string pack() const;
  static TokenizerFiles unpack(std::string_view packed);
  /// Whether a stored vocabulary is from pack(), and not from SentencePiece.
  static bool are_in(std::string_view vocabulary) { return vocabulary.starts_with('{'); }

  /// The text of a special token such as "eos_token". Empty if there is none.
  std::string special_token(const char* name) const;
  /// The ids that generation_config.json ends generated text with.
  std::vector<int64_t> stop_ids() const;
  void add_stop_ids(const std::vector<int64_t>& ids);
  /// The Jinja source. Empty if there is none.
  std::string chat_template() const;

  std::map<std::string, std::string> texts;
  std::string source = "the stored tokenizer";  ///< For messages
};

}  // namespace ringtrain
