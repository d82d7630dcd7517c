#pragma once

#include <span>
#include <string>
#include <string_view>

/// Quoting a user's text for a script, or for a command that a message suggests.
namespace ringtrain {

bool needs_no_quotes(std::string_view word);
bool has_control_character(std::string_view text);
std::string replaced(std::string_view text, char character, std::string_view replacement);
std::string replaced(std::string text, std::string_view part, std::string_view replacement);

/// Writes control characters as escapes such as \n and \x1b, so that the text stays on one line and
/// cannot steer a terminal.
std::string printable(std::string_view text);

/// Quotes a word for bash if necessary. The result is always a single line.
std::string shell_quoted(std::string_view word);
std::string shell_words(std::span<const std::string> words);

}  // namespace ringtrain
