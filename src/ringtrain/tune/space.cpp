#include "ringtrain/tune/space.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace ringtrain {
namespace {

struct Interval {
  explicit Interval(const Dimension& dimension) : log(dimension.scale == Dimension::Scale::log) {
    const double margin = dimension.kind == Dimension::Kind::integer ? 0.5 : 0;
    first = warped(dimension.least - margin);
    length = warped(dimension.most + margin) - first;
  }

  double warped(double number) const { return log ? std::log(number) : number; }
  double at(double place) const {
    return log ? std::exp(first + place * length) : first + place * length;
  }

  bool log;
  double first;
  double length;
};

}  // namespace

HParams::Value value_at(const Dimension& dimension, double place) {
  const auto count = std::ssize(dimension.values);
  if (count > 0) return dimension.values[std::min(static_cast<int64_t>(place * count), count - 1)];
  const double number = Interval(dimension).at(place);
  const auto within = [&](double value) {
    return std::clamp(value, dimension.least, dimension.most);
  };
  if (dimension.kind == Dimension::Kind::integer)
    return static_cast<int64_t>(within(std::round(number)));
  // Round to few digits for readability, but keep a resolution of a thousandth of the range.
  const double digits = 3 + std::log10(std::abs(number) / (dimension.most - dimension.least) + 1);
  return within(
      parse_real(concat(std::setprecision(static_cast<int>(digits) + 1), number)).value());
}

double place_of(const Dimension& dimension, const HParams::Value& value) {
  if (!dimension.values.empty()) {
    const auto index = std::ranges::find(dimension.values, value) - dimension.values.begin();
    return (static_cast<double>(index) + 0.5) / static_cast<double>(dimension.values.size());
  }
  const Interval interval(dimension);
  return (interval.warped(parse_real(to_string(value)).value_or(dimension.least)) -
          interval.first) /
         interval.length;
}

int64_t count_values(const Dimension& dimension) {
  if (dimension.kind == Dimension::Kind::integer)
    return std::llround(dimension.most - dimension.least) + 1;
  return std::ssize(dimension.values);
}

}  // namespace ringtrain
