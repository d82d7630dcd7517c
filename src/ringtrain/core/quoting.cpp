#include "ringtrain/core/quoting.h"

#include <algorithm>
#include <iomanip>

#include "ringtrain/core/text.h"

namespace ringtrain {
namespace {

/// The bytes of the control character that the text starts with, or 0. UTF-8 has two for those from
/// U+0080 to U+009F.
size_t control_bytes(std::string_view text) {
  const auto byte = [&](size_t at) { return static_cast<unsigned char>(text[at]); };
  if (std::iscntrl(byte(0)) != 0) return 1;
  return text.size() > 1 && byte(0) == 0xC2 && byte(1) >= 0x80 && byte(1) <= 0x9F ? 2 : 0;
}

}  // namespace

bool needs_no_quotes(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 ||
           std::string_view("%+,-./:=@_").find(character) != std::string_view::npos;
  });
}

bool has_control_character(std::string_view text) { return printable(text) != text; }

std::string replaced(std::string_view text, char character, std::string_view replacement) {
  return join(split(text, character), replacement);
}

std::string replaced(std::string text, std::string_view part, std::string_view replacement) {
  for (size_t at = text.find(part); at != std::string::npos;
       at = text.find(part, at + replacement.size())) {
    text.replace(at, part.size(), replacement);
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t bytes = control_bytes(text);
    if (bytes == 0) shown += text[0];
    for (const unsigned char byte : text.substr(0, bytes)) {
      shown += byte == '\n' ? "\\n"
                            : concat("\\x", std::hex, std::setfill('0'), std::setw(2), int{byte});
    }
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return shown;
}

std::string shell_quoted(std::string_view word) {
  if (needs_no_quotes(word)) return std::string(word);
  if (!has_control_character(word)) return concat('\'', replaced(word, '\'', "'\\''"), '\'');
  // sbatch reads lines, and refuses a script that has a CR before an LF.
  return concat("$'", printable(replaced(replaced(word, '\\', "\\\\"), '\'', "\\'")), '\'');
}

std::string shell_words(std::span<const std::string> words) {
  std::vector<std::string> quoted;
  for (const std::string& word : words) quoted.push_back(shell_quoted(word));
  return join(quoted, " ");
}

}  // namespace ringtrain
