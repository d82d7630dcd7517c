#include "ringtrain/predict/prompt_reader.h"

#include "ringtrain/io/json.h"

namespace ringtrain {

std::optional<std::string> PromptReader::next_line() {
  ++line_number_;
  std::optional<std::string> line;
  if (settings_.interactive) {
    line = read_typed_line(settings_.encoding, line_number_);
  } else {
    if (!file_) file_.emplace(settings_.input_path(), settings_.encoding);
    line = file_->next_raw();
    if (file_->line_continues()) file_->refuse_long_line();
  }
  if (line && line->ends_with('\r')) line->pop_back();
  return line;
}

Lines PromptReader::next() {
  if (settings_.prompt) return line_number_++ == 0 ? Lines{to_text(*settings_.prompt)} : Lines();
  const size_t max_lines = settings_.interactive ? 1 : 1024;
  Lines lines;
  for (size_t bytes = 0; lines.size() < max_lines && bytes < 16 * max_line_bytes;) {
    const std::optional<std::string> line = next_line();
    if (!line) break;
    if (!is_jsonl_) {
      is_jsonl_ = settings_.input_format ? settings_.input_format == InputFormat::jsonl
                                         : trim(*line).starts_with('{');
    }
    if (*is_jsonl_ && trim(*line).empty()) continue;
    bytes += line->size();
    const std::string place = concat("line ", line_number_, " of the input");
    try {
      const Json value = *is_jsonl_ ? parse_json(*line, place) : Json(*line);
      if (*is_jsonl_ && !value.is_object()) refuse(place, " is not a JSON object.");
      lines.push_back(to_text(value));
    } catch (const InputError& error) {
      refuse(error.what(), " If the input is not JSONL, give --input_format=text.");
    }
  }
  return lines;
}

}  // namespace ringtrain
