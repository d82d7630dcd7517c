#pragma once

#include <vector>

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

inline constexpr std::array all_algorithms{AllreduceAlgorithm::automatic,
                                           AllreduceAlgorithm::ring,
                                           AllreduceAlgorithm::mpi,
                                           AllreduceAlgorithm::reduce_to_one,
                                           AllreduceAlgorithm::recursive_doubling,
                                           AllreduceAlgorithm::halving_doubling,
                                           AllreduceAlgorithm::shared_memory};

template <class Element>
Tensor tensor_of(std::vector<Element>& values) {
  return Tensor::borrow(values.data(), dtype_of<Element>(), {std::ssize(values)});
}

/// An all-reduce of whole numbers that differ by rank and by place, so that its result is known.
template <class Element>
class CheckedSum {
 public:
  CheckedSum(Communicator& communicator, int64_t count, AllreduceAlgorithm algorithm)
      : communicator_(communicator), values_(count) {
    const int64_t weight = communicator.rank() + 1;
    Element* values = values_.data();
    for (int64_t index = 0; index < count; ++index) values[index] = term(index, weight);
    ticket_ = communicator.start_allreduce(tensor_of(values_), algorithm, "a checked sum");
  }

  Communicator::Ticket ticket() const { return ticket_; }

  /// Waits, and counts the elements that are not exactly right.
  int64_t wrong() const {
    communicator_.wait(ticket_);
    const int64_t ranks = communicator_.size();
    const int64_t count = std::ssize(values_);
    const Element* values = values_.data();
    int64_t wrong = 0;
    for (int64_t index = 0; index < count; ++index) {
      wrong += values[index] != term(index, ranks * (ranks + 1) / 2);
    }
    return wrong;
  }

 private:
  // The period is prime, so that no piece looks like another; fp32 holds the sums of 64 ranks.
  static Element term(int64_t index, int64_t weight) {
    return static_cast<Element>((index % 4093 + 1) * weight);
  }

  Communicator& communicator_;
  std::vector<Element> values_;
  Communicator::Ticket ticket_ = 0;
};

}  // namespace ringtrain
