#pragma once

#include <string_view>

namespace ringtrain {

/// SentencePiece writes a space as this character, and so cannot tell the two apart.
inline constexpr std::string_view space_symbol = "\u2581";
/// The control character SUB. No subword contains it, so it can stand in for another character.
inline constexpr std::string_view substitute = "\x1a";

}  // namespace ringtrain
