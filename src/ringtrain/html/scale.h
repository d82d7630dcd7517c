#pragma once

#include <string>
#include <vector>

namespace ringtrain {

struct Axis {
  std::string label;
  bool logarithmic = false;
  bool from_zero = false;
  /// If ticks are given, the axis spans exactly them and the values. Otherwise it chooses round
  /// ticks.
  std::vector<double> ticks;

  bool can_show(double value) const;
};

/// An axis fitted to its values.
class Scale {
 public:
  /// Ignores values that the axis cannot show. `values` may be empty.
  Scale(const Axis& axis, std::vector<double> values);

  /// From 0 at the axis's start to 1 at its end.
  double place(double value) const;
  const std::vector<double>& ticks() const { return ticks_; }

 private:
  bool logarithmic_;
  std::vector<double> ticks_;
  double min_ = 0;
  double max_ = 0;
};

/// "0.25", "1,500", "20k", "3e-05"
std::string axis_number(double value);

}  // namespace ringtrain
