#include "ringtrain/core/statistics.h"

#include <algorithm>
#include <numeric>

namespace ringtrain {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values.at(values.size() / 2), values[(values.size() - 1) / 2]);
}

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const auto below = static_cast<size_t>(fraction * static_cast<double>(values.size()));
  return values.at(std::min(below, values.size() - 1));
}

}  // namespace ringtrain
