#include "ringtrain/core/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ctime>
#include <iomanip>
#include <numeric>

namespace ringtrain {
namespace {

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

/// The number of edits that turn one text into the other. An edit inserts, deletes or replaces a
/// letter, or swaps two neighbouring letters.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector cost(from.size() + 1, std::vector<size_t>(to.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= from.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      const size_t replace = cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      cost[i][j] = std::min({replace, cost[i - 1][j] + 1, cost[i][j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

/// A short name is only an edit or two away from names that mean something else.
size_t max_typos(std::string_view name) {
  if (name.size() < 4) return 0;
  return name.size() < 12 ? 1 : 2;
}

/// Case, and the choice between '-' and '_', do not count as typos.
std::string comparable(std::string_view name) {
  std::string text = lower_case(name);
  std::ranges::replace(text, '-', '_');
  return text;
}

std::string two_digits(int64_t value) { return concat(std::setfill('0'), std::setw(2), value); }

}  // namespace

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += separator;
    text += parts[i];
  }
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (;;) {
    const size_t end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::string fixed(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

std::string shortest(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string grouped(int64_t value) {
  std::string digits = std::to_string(value);
  const size_t sign = value < 0 ? 1 : 0;
  for (size_t end = digits.size(); end > sign + 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string byte_size(double bytes) {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return concat(fixed(bytes, unit == 0 ? 0 : 1), ' ', units[unit]);
}

std::string duration(double seconds) {
  if (seconds < 9.95) return concat(fixed(seconds, 1), " s");
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return concat(whole, " s");
  if (whole < 3600) return concat(whole / 60, " min ", two_digits(whole % 60), " s");
  return concat(whole / 3600, " h ", two_digits(whole / 60 % 60), " min");
}

std::string percent(double fraction) { return fixed(100 * fraction, 0) + '%'; }

std::string date_and_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  return concat(std::put_time(gmtime_r(&now, &parts), "%Y-%m-%dT%H:%M:%SZ"));
}

std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::string> lines(rows.size());
  const size_t last = rows[0].size() - 1;
  for (size_t column = 0; column <= last; ++column) {
    size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row[column].size());
    for (size_t row = 0; row < rows.size(); ++row) {
      if (column == last && rows[row][column].empty()) continue;
      lines[row] += concat("  ", std::setw(column == last ? 0 : width), rows[row][column]);
    }
  }
  return join(lines, "\n");
}

std::string counted(int64_t count, std::string_view noun) {
  return concat(grouped(count), ' ', noun, count == 1 ? "" : "s");
}

std::optional<int64_t> parse_integer(std::string_view text) {
  if (const auto exact = parse_whole<int64_t>(text)) return exact;
  const auto real = parse_real(text);
  // Beyond 2^53 a double no longer holds every integer.
  if (!real || *real != std::trunc(*real) || std::abs(*real) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(*real);
}

std::optional<double> parse_real(std::string_view text) {
  const auto value = parse_whole<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<double> parse_byte_size(std::string_view text) {
  const std::string size = lower_case(trim(text));
  const size_t end = std::min(size.find_first_of("kmgt"), size.size());
  const std::string unit = size.substr(end);
  const auto number = parse_real(size.substr(0, end));
  if (!number || *number < 0) return std::nullopt;
  if (unit.empty()) return number;
  if (unit.size() > 1 && unit.substr(1) != "b" && unit.substr(1) != "ib") return std::nullopt;
  return std::ldexp(*number, 10 * static_cast<int>(std::string_view("kmgt").find(unit[0]) + 1));
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "1") return true;
  if (word == "false" || word == "0") return false;
  return std::nullopt;
}

std::optional<std::string> nearest(std::string_view name, std::span<const std::string> candidates) {
  std::optional<std::string> best;
  size_t best_distance = max_typos(name) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() + best_distance <= name.size()) continue;  // Too short to be close
    const size_t distance = edit_distance(comparable(name), comparable(candidate));
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best;
}

std::string suggestion(std::string_view name, std::span<const std::string> candidates) {
  if (const auto close = nearest(name, candidates)) return concat("Did you mean ", *close, "?");
  return concat("Choose from: ", join(candidates, ", "), ".");
}

}  // namespace ringtrain
