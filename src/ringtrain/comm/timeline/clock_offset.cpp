#include "ringtrain/comm/timeline/clock_offset.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ringtrain {

// There is an instant at which all ranks are inside a barrier. The times at which two ranks enter
// and leave it therefore give a lower and an upper bound for their offset. The fastest of many
// barriers gives tight bounds.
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

  double min_offset = -HUGE_VAL;
  double max_offset = HUGE_VAL;
  for (int64_t round = 0; round < rounds; ++round) {
    min_offset = std::max(min_offset, own[round] - first[round + 1]);
    max_offset = std::min(max_offset, own[round + 1] - first[round]);
  }
  // If the bounds include zero, assume that the ranks read the same clock, as they do on one host.
  const double ahead =
      min_offset <= 0 && max_offset >= 0 ? 0 : std::midpoint(min_offset, max_offset);
  return {ahead, std::max(max_offset - ahead, ahead - min_offset), own.back()};
}

double on_first_clock(double time, const ClockOffset& before, const ClockOffset& after) {
  const double share = (time - before.measured_at) / (after.measured_at - before.measured_at);
  return time - std::lerp(before.ahead, after.ahead, share);
}

}  // namespace ringtrain
