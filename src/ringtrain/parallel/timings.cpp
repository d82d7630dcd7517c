#include "ringtrain/parallel/timings.h"

#include <algorithm>

namespace ringtrain {

std::vector<double> of_every_rank(const std::vector<double>& own, Communicator& communicator) {
  std::vector<double> all(own.size() * communicator.size());
  std::ranges::copy(own, all.begin() + std::ssize(own) * communicator.rank());
  communicator.allreduce(Tensor::borrow(all.data(), DType::fp64, {std::ssize(all)}), "timings");
  return all;
}

std::vector<double> largest(const std::vector<double>& own, Communicator& communicator) {
  const std::vector<double> all = of_every_rank(own, communicator);
  std::vector<double> result = own;
  for (size_t i = 0; i < all.size(); ++i) {
    result[i % own.size()] = std::max(result[i % own.size()], all[i]);
  }
  return result;
}

}  // namespace ringtrain
