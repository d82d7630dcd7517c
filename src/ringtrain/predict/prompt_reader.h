#pragma once

#include <optional>

#include "ringtrain/io/line_reader.h"
#include "ringtrain/predict/input.h"

namespace ringtrain {

/// Reads the prompts of --prompt, of a terminal, of a text file or of JSONL.
class PromptReader {
 public:
  explicit PromptReader(const DecodeSettings& settings) : settings_(settings) {}

  /// Each line is a JSON string for a prompt, or an object for a row of JSONL. None at the end.
  Lines next();

 private:
  std::optional<std::string> next_line();

  const DecodeSettings& settings_;
  std::optional<LineReader> file_;
  std::optional<bool> is_jsonl_;
  int64_t line_number_ = 0;
};

}  // namespace ringtrain
