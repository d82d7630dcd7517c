#include "ringtrain/html/scale.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/text.h"

namespace ringtrain {
namespace {

constexpr double max_intervals = 6;
// Closer to the limits of a double, the ticks around a value would overflow or underflow.
constexpr double smallest_value = 1e-100;
constexpr double largest_value = 1e100;

/// Element n of the sequence ... 0.5, 1, 2, 5, 10 ..., in which element 0 is 1.
double round_number(int n) {
  const int decade = static_cast<int>(std::floor(n / 3.0));
  const int step = n - 3 * decade;
  return (step * step + 1) * std::pow(10.0, decade);
}

/// The index of the first round number that is at least `value`.
int round_number_from(double value) {
  int n = 3 * static_cast<int>(std::floor(std::log10(value)));
  while (round_number(n) < value * (1 - 1e-9)) ++n;
  return n;
}

std::vector<double> linear_ticks(double low, double high) {
  const double size = std::max(std::abs(low), std::abs(high));
  if (size < smallest_value) return {0, 1};
  if (high - low <= 1e-5 * size) {
    high += size / 10;
    low -= size / 10;
  }
  const double step = round_number(round_number_from((high - low) / max_intervals));
  std::vector<double> ticks;
  const int64_t last = std::llround(std::ceil(high / step - 1e-9));
  for (int64_t n = std::llround(std::floor(low / step + 1e-9)); n <= last; ++n) {
    ticks.push_back(static_cast<double>(n) * step);
  }
  return ticks;
}

std::vector<double> logarithmic_ticks(double low, double high) {
  const int first = round_number_from(low * (1 + 1e-6)) - 1;
  const int last = std::max(round_number_from(high), first + 1);
  std::vector<double> ticks;
  if (last - first <= max_intervals + 2) {
    for (int n = first; n <= last; ++n) ticks.push_back(round_number(n));
  } else {
    for (const double decade : linear_ticks(std::log10(low), std::log10(high))) {
      if (decade == std::round(decade)) ticks.push_back(std::pow(10.0, decade));
    }
  }
  return ticks;
}

}  // namespace

bool Axis::can_show(double value) const {
  return std::abs(value) < largest_value && (!logarithmic || value > smallest_value);
}

Scale::Scale(const Axis& axis, std::vector<double> values)
    : logarithmic_(axis.logarithmic), ticks_(axis.ticks) {
  if (axis.from_zero) values.push_back(0);
  std::erase_if(values, [&](double value) { return !axis.can_show(value); });
  if (ticks_.empty()) {
    if (values.empty()) values.push_back(1);
    const auto [low, high] = std::ranges::minmax(values);
    ticks_ = logarithmic_ ? logarithmic_ticks(low, high) : linear_ticks(low, high);
  }
  values.insert(values.end(), ticks_.begin(), ticks_.end());
  min_ = std::ranges::min(values);
  max_ = std::ranges::max(values);
}

double Scale::place(double value) const {
  if (min_ == max_) return 0.5;
  return logarithmic_ ? std::log(value / min_) / std::log(max_ / min_)
                      : (value - min_) / (max_ - min_);
}

std::string axis_number(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 && size < 1e9) return concat(value / 1e6, 'M');
  if (size >= 1e4 && size < 1e6) return concat(value / 1e3, 'k');
  if (size >= 1e3 && size < 1e4 && value == std::round(value)) return grouped(std::llround(value));
  return concat(value);
}

}  // namespace ringtrain
