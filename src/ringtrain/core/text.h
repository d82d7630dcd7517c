#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace ringtrain {

/// Streams every part into one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return std::move(text).str();
}

std::string join(std::span<const std::string> parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

std::string fixed(double value, int decimals);
/// The fewest digits that read back as the same number.
std::string shortest(double value);
/// "347,146"
std::string grouped(int64_t value);
/// "1.5 GiB"
std::string byte_size(double bytes);
/// "42 s", "3 min 05 s", "2 h 10 min"
std::string duration(double seconds);
/// 0.25 gives "25%".
std::string percent(double fraction);
/// The present time in UTC, as in "2026-01-31T09:30:00Z".
std::string date_and_time();
/// Sets a table in columns. They are aligned to the right, except the last one, which is text.
std::string aligned(const std::vector<std::vector<std::string>>& rows);
/// "1 rank", "2 ranks"
std::string counted(int64_t count, std::string_view noun);

/// These allow spaces around the value, but no other text. An integer may be written as 1e5.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);
std::optional<bool> parse_boolean(std::string_view text);
/// The bytes in 8, 64K, 1.5M, 2GB or 1TiB. Every unit is a power of 1024.
std::optional<double> parse_byte_size(std::string_view text);

/// The closest candidate, if `name` is only a typo away from it (two typos, for a long name).
std::optional<std::string> nearest(std::string_view name, std::span<const std::string> candidates);
/// "Did you mean X?" when a candidate is close, and otherwise the list of them.
std::string suggestion(std::string_view name, std::span<const std::string> candidates);

}  // namespace ringtrain
