#pragma once

#include <vector>

#include "ringtrain/device/tensor.h"

namespace ringtrain {

/// One rank's terms of a sum over all ranks, and its exact result. They are small whole numbers
/// that differ by rank, by place and by `variant`.
class KnownSum {
 public:
  /// More ranks than this may have a sum that `dtype` cannot hold exactly.
  static int64_t max_ranks(DType dtype) { return dtype == DType::bf16 ? 256 : 1 << 24; }

  KnownSum(DType dtype, int rank, int ranks, uint64_t variant);

  // Both take host memory. `first` is the place of its first element in the whole array.
  void fill(const Tensor& terms, int64_t first = 0) const;
  int64_t count_wrong(const Tensor& sums, int64_t first = 0) const;

 private:
  // Two periods of each, so that one period can be read from any place.
  std::vector<std::byte> terms_;
  std::vector<std::byte> sums_;
};

}  // namespace ringtrain
