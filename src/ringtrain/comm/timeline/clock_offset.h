#pragma once

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// How far this rank's clock is ahead of rank 0's, in seconds.
struct ClockOffset {
  double ahead = 0;
  double uncertainty = 0;  ///< In either direction
  double measured_at = 0;  ///< By this rank's clock
};

ClockOffset compare_clocks(Communicator& communicator, const std::function<double()>& clock);

/// Converts a time from this rank's clock to rank 0's, assuming that they drift at a steady rate.
double on_first_clock(double time, const ClockOffset& before, const ClockOffset& after);

}  // namespace ringtrain
