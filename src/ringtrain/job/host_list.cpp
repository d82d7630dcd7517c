#include "ringtrain/job/host_list.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

constexpr std::string_view separators = ", \t\n";

struct Range {
  int64_t first = 0;
  int64_t last = 0;
  size_t width = 0;  ///< That of the first number as written; shorter ones get leading zeros.
};

/// "n[1-3,7]"
struct Group {
  std::string_view prefix;
  std::vector<Range> ranges;
};

/// "r[1-2]n[01-04]-ib"
struct Pattern {
  std::vector<Group> groups;
  std::string_view suffix;
};

class Parser {
 public:
  explicit Parser(std::string_view list) : list_(list), rest_(list) {}

  std::vector<Pattern> patterns() {
    std::vector<Pattern> patterns;
    while (!rest_.empty()) {
      if (!skip(separators)) patterns.push_back(pattern());
    }
    return patterns;
  }

 private:
  Pattern pattern() {
    Pattern pattern{.suffix = text()};
    int64_t hosts = 1;
    size_t longest = pattern.suffix.size();
    while (skip("[")) {
      Group& group = pattern.groups.emplace_back(Group{.prefix = pattern.suffix});
      int64_t numbers = 0;
      size_t widest = 0;
      do {
        const Range next = group.ranges.emplace_back(range());
        numbers = limited(numbers + limited(next.last - next.first) + 1);
        widest = std::max({widest, next.width, std::to_string(next.last).size()});
      } while (skip(","));
      if (!skip("]")) expected("']'");
      hosts = limited(hosts * numbers);
      pattern.suffix = text();
      longest += widest + pattern.suffix.size();
    }
    if (rest_.starts_with(']')) reject("has a ']' without a '['");
    if (longest > max_host_name_length) {
      reject(concat("has a name of more than ", max_host_name_length, " characters"));
    }
    hosts_ = limited(hosts_ + hosts);
    return pattern;
  }

  Range range() {
    const size_t before = rest_.size();
    Range range{.first = number()};
    range.width = before - rest_.size();
    range.last = skip("-") ? number() : range.first;
    if (range.last < range.first) {
      reject(concat("has the range ", range.first, '-', range.last, ", which runs backwards"));
    }
    return range;
  }

  int64_t number() {
    const std::string_view digits = take(rest_.find_first_not_of("0123456789"));
    if (digits.empty()) expected("a number");
    int64_t value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) {
      reject("has a number that is too large");
    }
    return value;
  }

  std::string_view text() {
    const auto* const end = std::ranges::find_if(rest_, [](char next) {
      return next == '[' || next == ']' || separators.find(next) != std::string_view::npos;
    });
    return take(static_cast<size_t>(end - rest_.begin()));
  }

  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view any_of) {
    if (rest_.empty() || any_of.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int64_t limited(int64_t hosts) const {
    if (hosts > max_listed_hosts) {
      reject(concat("names more than ", grouped(max_listed_hosts), " hosts"));
    }
    return hosts;
  }

  [[noreturn]] void expected(std::string_view what) const {
    reject(concat("needs ", what, " after character ", list_.size() - rest_.size()));
  }

  [[noreturn]] void reject(std::string_view fault) const {
    constexpr size_t shown = 80;
    refuse("the host list '", list_.substr(0, shown), list_.size() > shown ? "...' " : "' ", fault,
           ". Write it like n[01-04,07],gpu1.");
  }

  std::string_view list_;
  std::string_view rest_;
  int64_t hosts_ = 0;
};

std::vector<std::string> expand(const Group& group) {
  std::vector<std::string> parts;
  for (const Range& range : group.ranges) {
    for (int64_t offset = 0; offset <= range.last - range.first; ++offset) {
      std::string digits = std::to_string(range.first + offset);
      if (digits.size() < range.width) digits.insert(0, range.width - digits.size(), '0');
      parts.push_back(std::string(group.prefix) + digits);
    }
  }
  return parts;
}

// Slurm's order: the last group counts fastest, then the first, the second and so on.
std::vector<std::string> expand(const Pattern& pattern) {
  if (pattern.groups.empty()) return {std::string(pattern.suffix)};
  std::vector<std::string> stems{""};
  for (const Group& group : std::span(pattern.groups).first(pattern.groups.size() - 1)) {
    std::vector<std::string> longer;
    for (const std::string& part : expand(group)) {
      for (const std::string& stem : stems) longer.push_back(stem + part);
    }
    stems = std::move(longer);
  }
  const std::vector<std::string> endings = expand(pattern.groups.back());
  std::vector<std::string> hosts;
  for (const std::string& stem : stems) {
    for (const std::string& ending : endings) {
      hosts.push_back((stem + ending).append(pattern.suffix));
    }
  }
  return hosts;
}

}  // namespace

std::vector<std::string> expand_host_list(std::string_view list) {
  std::vector<std::string> hosts;
  for (const Pattern& pattern : Parser(list).patterns()) {
    std::ranges::move(expand(pattern), std::back_inserter(hosts));
  }
  return hosts;
}

std::string compress_host_list(const std::vector<std::string>& hosts) {
  // Only numbers of one width share a bracket, so that leading zeros keep their meaning.
  constexpr size_t max_digits = 9;
  std::map<std::pair<std::string, size_t>, std::set<std::string>> numbers;
  for (const std::string& host : hosts) {
    const size_t digits =
        std::min(host.size() - (host.find_last_not_of("0123456789") + 1), max_digits);
    const size_t start = host.size() - digits;
    numbers[{host.substr(0, start), digits}].insert(host.substr(start));
  }
  std::vector<std::string> parts;
  for (const auto& [stem, members] : numbers) {
    if (members.size() == 1) {
      parts.push_back(stem.first + *members.begin());
      continue;
    }
    std::vector<std::string> ranges;
    int previous = -2;
    for (const std::string& number : members) {
      if (std::exchange(previous, std::stoi(number)) + 1 != std::stoi(number)) {
        ranges.push_back(number);
      } else {
        ranges.back() = concat(ranges.back().substr(0, stem.second), '-', number);
      }
    }
    parts.push_back(concat(stem.first, '[', join(ranges, ","), ']'));
  }
  return join(parts, ",");
}

}  // namespace ringtrain
