#include "ringtrain/comm/timeline/clock_offset.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ringtrain {

// At some instant all ranks are inside a barrier. So the times at which two of them enter and leave
// it bound their offset on both sides, and the quickest of many barriers bound it closely.
ClockOffset compare_clocks(Communicator& communicator, const std::function<double()>& clock) {
  constexpr const char* label = "comparing clocks";
  constexpr int64_t rounds = 32;
  std::vector<double> own(rounds + 1);  // Barrier k lies between times k and k + 1.
  own[0] = clock();
  for (int64_t round = 0; round < rounds; ++round) {
    communicator.barrier(label);
    own[round + 1] = clock();
  }
  std::vector<double> first = own;
  communicator.broadcast(Tensor::borrow(first.data(), DType::fp64, {rounds + 1}), 0, label);

  double least = -HUGE_VAL;
  double most = HUGE_VAL;
  for (int64_t round = 0; round < rounds; ++round) {
    least = std::max(least, own[round] - first[round + 1]);
    most = std::min(most, own[round + 1] - first[round]);
  }
  // Ranks on one host read one clock, and that is known exactly.
  const double ahead = least <= 0 && most >= 0 ? 0 : std::midpoint(least, most);
  return {ahead, std::max(most - ahead, ahead - least), own.back()};
}

double on_first_clock(double time, const ClockOffset& before, const ClockOffset& after) {
  const double share = (time - before.measured_at) / (after.measured_at - before.measured_at);
  return time - std::lerp(before.ahead, after.ahead, share);
}

}  // namespace ringtrain
