#pragma once

#include "ringtrain/bench/collective_kind.h"
#include "ringtrain/bench/known_sum.h"
#include "ringtrain/comm/algorithms/schedule.h"

namespace ringtrain {

/// The memory of one collective. In place, the two are the same.
struct CollectiveOperands {
  Tensor values;
  Tensor results;
};

/// One rank's inputs to a collective, and the results that it must get.
class KnownCollective {
 public:
  /// Each `variant` has other numbers.
  KnownCollective(CollectiveKind kind, DType dtype, RingPosition position, int root,
                  uint64_t variant);

  // Both take host memory.
  /// Also puts wrong numbers wherever a result is due.
  void fill(const CollectiveOperands& operands) const;
  int64_t count_wrong(const CollectiveOperands& operands) const;

 private:
  Tensor block(const Tensor& message, int rank) const;
  /// The place in the known numbers at which a message between two ranks starts.
  static int64_t start_of(int from, int to) { return 31 * int64_t{from} + 37 * int64_t{to}; }

  CollectiveKind kind_;
  RingPosition position_;
  int root_;
  KnownSum known_;
  KnownSum wrong_;
};

}  // namespace ringtrain
