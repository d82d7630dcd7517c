#pragma once

#include <algorithm>

#include "ringtrain/core/statistics.h"

namespace ringtrain {

/// A speed, and the speed of healthy peers in the same test.
struct Shortfall {
  double speed = 0;
  double healthy = 0;

  double ratio() const { return speed / healthy; }
};

/// Decides whether something that looked slow once is really slow.
///
/// Noise only ever slows a measurement, so one good result clears the suspect. Otherwise it is
/// measured `repeats` times, in turn with a control: a healthy peer under the same load. It is
/// confirmed only if its best result is well below even the poorer results of the control. A
/// machine that is merely busy slows both.
class Retest {
 public:
  static constexpr size_t repeats = 7;

  /// A speed is slow if it is below `limit` times the healthy one.
  Retest(double typical, double limit) : typical_(typical), limit_(limit) {}

  void add(double speed) { best_ = std::max(best_, speed); }
  void add_control(double speed) { controls_.push_back(speed); }

  bool is_open() const { return best_ < limit_ * typical_ && controls_.size() < repeats; }
  bool is_confirmed() const {
    return controls_.size() >= repeats &&
           best_ < limit_ * std::min(typical_, quantile(controls_, 0.25));
  }
  Shortfall shortfall() const { return {best_, median(controls_)}; }

 private:
  double typical_;
  double limit_;
  double best_ = 0;
  std::vector<double> controls_;
};

/// How many suspects are measured again at the same time. The fabric, or a host that several nodes
/// share, then has too little load for one measurement to slow another.
inline size_t retest_width(size_t peers) { return std::max<size_t>(peers / 8, 1); }

}  // namespace ringtrain
