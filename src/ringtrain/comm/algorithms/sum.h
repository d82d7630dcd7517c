#pragma once

#include <cstddef>
#include <span>

#include "ringtrain/device/reduction.h"
#include "ringtrain/device/tensor.h"

/// The arithmetic of collectives. "Sum" stands for any Reduction; an average is summed here.
namespace ringtrain {

/// Arrays at equal distances in memory, such as the copies of a buffer on one node.
struct Strided {
  std::byte* first = nullptr;
  int64_t stride = 0;
  int count = 1;
  /// The array with this index lies at `elsewhere` instead.
  int exception = -1;
  std::byte* elsewhere = nullptr;

  std::byte* operator[](int index) const {
    return index == exception ? elsewhere : first + index * stride;
  }
  Strided from(int64_t offset) const {
    return {first + offset, stride, count, exception, exception < 0 ? nullptr : elsewhere + offset};
  }
};

/// sums += terms, element by element. The two do not overlap. Integers wrap around.
void add_to(std::span<std::byte> sums, const std::byte* terms, DType dtype,
            Reduction reduction = Reduction::sum);

/// Writes the sum of the `terms`, taken in their order, to each of `sums`, which may be the same
/// arrays. It reads and writes each byte once, and rounds to 16 bits only at the end.
void sum_arrays(Strided terms, Strided sums, int64_t bytes, DType dtype, Reduction reduction);

/// Copies memory of which one side is in another core's cache. For that, memcpy() can be several
/// times slower, depending on the two addresses.
void copy_between_cores(const std::byte* from, std::byte* to, int64_t bytes);

void divide(const Tensor& values, int divisor);

}  // namespace ringtrain
