#include "ringtrain/core/foreign_hparams.h"

#include <algorithm>
#include <functional>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

bool is_same_value(const std::string& given, const std::string& accepted) {
  if (accepted == "true" || accepted == "false")
    return parse_boolean(given) == parse_boolean(accepted);
  return parse_real(accepted) ? parse_real(given) == parse_real(accepted) : given == accepted;
}

}  // namespace

bool matches_any(std::string_view name, std::string_view names) {
  return std::ranges::any_of(split(names, ' '), [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : name == pattern;
  });
}

std::string without_foreign_hparams(std::string_view assignments, const HParams& known,
                                    std::span<const ForeignHParams> table, Log& log) {
  std::vector<std::string> kept;
  for (const auto& [name, value] : split_assignments(assignments)) {
    const auto row = std::ranges::find_if(
        table, [&name = name](const ForeignHParams& one) { return matches_any(name, one.names); });
    if (known.values().contains(name) || row == table.end()) {
      kept.push_back(concat(name, "=\"", value, '"'));
    } else if (row->accepted == "*") {
      log.warn("tensor2tensor's ", name, " has no effect here. ", row->advice);
    } else if (std::ranges::none_of(split(row->accepted, '|'),
                                    std::bind_front(is_same_value, value))) {
      refuse("tensor2tensor's ", name, '=', value, " is not supported here. ", row->advice);
    }
  }
  return join(kept, ",");
}

}  // namespace ringtrain
