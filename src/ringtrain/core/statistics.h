#pragma once

#include <vector>

namespace ringtrain {

// Both need at least one value.
double median(std::vector<double> values);
/// The value that has this fraction of the values below it. It is always one of the values.
double quantile(std::vector<double> values, double fraction);

}  // namespace ringtrain
