#include "ringtrain/train/r_squared.h"

#include <array>

namespace ringtrain {
namespace {

double square(double value) { return value * value; }

}  // namespace

void RSquared::add(std::span<const float> predictions, std::span<const float> targets) {
  const size_t outputs = sums_.size();
  for (size_t first = 0; first < targets.size(); first += outputs, ++count_) {
    for (size_t output = 0; output < outputs; ++output) {
      const double target = targets[first + output];
      // Welford's update.
      if (count_ > 0) {
        squared_deviations_[output] +=
            square(target - sums_[output] / count_) * count_ / (count_ + 1);
      }
      sums_[output] += target;
      squared_errors_[output] += square(predictions[first + output] - target);
    }
  }
}

double RSquared::gather(Communicator& communicator, const std::string& label) const {
  std::array count{count_};
  std::vector<double> sums = sums_;
  std::vector<double> errors = squared_errors_;
  communicator.allreduce(count, Reduction::sum, label);
  communicator.allreduce(sums, Reduction::sum, label);
  communicator.allreduce(errors, Reduction::sum, label);

  // Move this rank's deviations to the mean of all ranks, after which they can be summed.
  std::vector<double> deviations = squared_deviations_;
  for (size_t output = 0; count_ > 0 && output < sums.size(); ++output) {
    deviations[output] += count_ * square(sums_[output] / count_ - sums[output] / count[0]);
  }
  communicator.allreduce(deviations, Reduction::sum, label);

  double total = 0;
  for (size_t output = 0; output < sums.size(); ++output) {
    const double if_constant = errors[output] == 0 ? 1 : 0;
    total += deviations[output] > 0 ? 1 - errors[output] / deviations[output] : if_constant;
  }
  return total / static_cast<double>(sums.size());
}

}  // namespace ringtrain
