#include "ringtrain/core/hparams.h"

#include <algorithm>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

std::string_view without_quotes(std::string_view text) {
  const bool quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

HParams::Value parse_like(const HParams::Value& old, const std::string& name,
                          std::string_view text) {
  const auto expect = [&](const auto& parsed, const char* kind) -> HParams::Value {
    if (!parsed) refuse("the hyperparameter ", name, " takes ", kind, ", not '", text, "'.");
    return *parsed;
  };
  if (std::holds_alternative<bool>(old)) return expect(parse_boolean(text), "true or false");
  if (std::holds_alternative<int64_t>(old)) return expect(parse_integer(text), "a whole number");
  if (std::holds_alternative<double>(old)) return expect(parse_real(text), "a finite number");
  return std::string(text);
}

template <class Number>
Number within(const std::string& name, Number value, Number min, Number max) {
  if (value < min) refuse(name, " is ", value, ", but must be at least ", min, ".");
  if (value > max) refuse(name, " is ", value, ", but must be at most ", max, ".");
  return value;
}

}  // namespace

HParams& HParams::define(const Values& values) {
  for (const auto& [name, value] : values) values_[name] = value;
  return *this;
}

std::vector<std::pair<std::string, std::string>> split_assignments(std::string_view assignments) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& assignment : split(assignments, ',')) {
    const std::string_view text = trim(assignment);
    if (text.empty()) continue;
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) {
      refuse("'", text, "' in --hparams has no value. Write name=value,name=value, ",
             "with a point in decimal numbers.");
    }
    pairs.emplace_back(trim(text.substr(0, equals)), without_quotes(trim(text.substr(equals + 1))));
  }
  return pairs;
}

void HParams::apply_overrides(std::string_view assignments) {
  Values assigned;
  for (const auto& [name, value] : split_assignments(assignments)) {
    set(name, value);
    if (assigned.try_emplace(name, values_[name]).first->second != values_[name]) {
      refuse("--hparams gives ", name, " two different values; keep one.");
    }
  }
}

void HParams::set(const std::string& name, std::string_view text) {
  const auto found = values_.find(name);
  if (found == values_.end()) {
    std::vector<std::string> names;
    names.reserve(values_.size());
    for (const auto& [known, value] : values_) names.push_back(known);
    refuse("there is no hyperparameter named '", name, "'. ", suggestion(name, names));
  }
  found->second = parse_like(found->second, name, text);
  overridden_.insert(name);
}

template <class Type>
const Type& HParams::read(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) {
    refuse("the hyperparameter set has no ", name, "; choose a set that was made for this model.");
  }
  const Type* value = std::get_if<Type>(&found->second);
  if (value == nullptr) refuse("the hyperparameter set gives ", name, " the wrong type.");
  read_.insert(name);
  return *value;
}

bool HParams::boolean(const std::string& name) const { return read<bool>(name); }

int64_t HParams::integer(const std::string& name, int64_t min, int64_t max) const {
  return within(name, read<int64_t>(name), min, max);
}

double HParams::real(const std::string& name, double min, double max) const {
  return within(name, read<double>(name), min, max);
}

double HParams::fraction(const std::string& name) const {
  const double value = real(name, 0);
  // Kernels work in fp32, where a value just below 1 may become 1.
  if (static_cast<float>(value) >= 1) refuse(name, " is ", value, ", but must be less than 1.");
  return value;
}

std::string HParams::text(const std::string& name) const { return read<std::string>(name); }

size_t HParams::choice(const std::string& name, std::span<const std::string> choices) const {
  const std::string value = text(name);
  const auto found = std::ranges::find(choices, lower_case(value));
  if (found == choices.end())
    refuse(name, " cannot be '", value, "'. ", suggestion(value, choices));
  return static_cast<size_t>(found - choices.begin());
}

std::vector<std::string> HParams::unread_overrides() const {
  std::vector<std::string> names;
  std::ranges::set_difference(overridden_, read_, std::back_inserter(names));
  return names;
}

std::string to_string(const HParams::Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* whole = std::get_if<int64_t>(&value)) return std::to_string(*whole);
  if (const auto* real = std::get_if<double>(&value)) return shortest(*real);
  return std::get<std::string>(value);
}

}  // namespace ringtrain
