#pragma once

#include "ringtrain/backends/cpu/tile.h"
#include "ringtrain/device/tensor.h"

namespace ringtrain::cpu {

/// A rectangle of a matrix of the compute type, as it lies in memory.
struct Rectangle {
  Rectangle() = default;
  explicit Rectangle(const Tensor& matrix)
      : first(static_cast<const std::byte*>(matrix.raw())),
        element_size(static_cast<int64_t>(size_of(matrix.dtype()))),
        stride(matrix.columns()),
        lines(matrix.rows()),
        length(stride) {}

  Rectangle part(int64_t line, int64_t column, int64_t line_count, int64_t column_count) const {
    Rectangle inner = *this;
    inner.first += (line * stride + column) * element_size;
    inner.lines = line_count;
    inner.length = column_count;
    return inner;
  }
  Region region() const { return {first, stride * element_size, lines, length * element_size}; }

  const std::byte* first = nullptr;
  int64_t element_size = 0;
  int64_t stride = 0;  ///< In elements
  int64_t lines = 0;
  int64_t length = 0;
};

/// Copies a rectangle into fp32 in the order in which tiles read it. The work is done in
/// instalments between the strips that come before, each of which prefetches the next instalment.
class Packing {
 public:
  /// What the rectangle is.
  enum class Source : uint8_t { left, transposed_left, right, transposed_right };

  /// Nothing to do.
  Packing() = default;
  Packing(VectorLevel level, Source kind, const Rectangle& source, float* target,
          int64_t instalments);

  /// What a strip should prefetch before the next call to advance().
  Region upcoming() const;
  void advance();
  void finish() { pack_up_to(source_.lines); }

 private:
  int64_t next_lines() const;
  void pack_up_to(int64_t line);

  VectorLevel level_{};
  Source kind_{};
  Rectangle source_;
  float* target_ = nullptr;
  int64_t lines_each_ = 0;
  int64_t fetched_ = 0;
  int64_t packed_ = 0;
};

}  // namespace ringtrain::cpu
