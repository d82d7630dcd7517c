#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace ringtrain {

/// Named, typed hyperparameters. A set defines them, the user overrides some, and the run reads
/// each once into a typed struct. Reads are recorded, so that unused values can be reported.
class HParams {
 public:
  using Value = std::variant<bool, int64_t, double, std::string>;
  using Values = std::map<std::string, Value>;

  HParams() = default;
  explicit HParams(Values values) : values_(std::move(values)) {}

  /// Adds or replaces values, as one set does to the set that it builds on.
  HParams& define(const Values& values);
  /// Applies the user's "name=value,name=value". Each name must exist; its value keeps its type.
  void apply_overrides(std::string_view assignments);
  /// Applies one override.
  void set(const std::string& name, std::string_view text);

  // Each of these refuses a value outside its bounds, which are inclusive.
  bool boolean(const std::string& name) const;
  int64_t integer(const std::string& name, int64_t min,
                  int64_t max = std::numeric_limits<int32_t>::max()) const;
  double real(const std::string& name, double min,
              double max = std::numeric_limits<float>::max()) const;
  /// At least 0 and less than 1: a dropout rate, or a moment's decay.
  double fraction(const std::string& name) const;
  std::string text(const std::string& name) const;
  /// The index of the value among `choices`, ignoring case.
  size_t choice(const std::string& name, std::span<const std::string> choices) const;

  const Values& values() const { return values_; }
  bool was_read(const std::string& name) const { return read_.contains(name); }
  bool was_overridden(const std::string& name) const { return overridden_.contains(name); }
  std::vector<std::string> unread_overrides() const;

 private:
  template <class Type>
  const Type& read(const std::string& name) const;

  Values values_;
  std::set<std::string> overridden_;
  mutable std::set<std::string> read_;
};

/// The names and values in "name=value,name=value", without spaces or quotes around them.
std::vector<std::pair<std::string, std::string>> split_assignments(std::string_view assignments);

/// The value as a user would write it in --hparams.
std::string to_string(const HParams::Value& value);

}  // namespace ringtrain
