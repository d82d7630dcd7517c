#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "ringtrain/device/dtype.h"

/// Explicit vectors, for the kernels that the compiler cannot vectorise from plain loops. They pass
/// by reference, because the convention for passing one by value depends on the vector level.
namespace ringtrain::cpu {

template <class Element, int lanes>
struct VectorOf {
  using Type [[gnu::vector_size(lanes * sizeof(Element))]] = Element;
};

template <int lanes, class Element = float>
using Vector = typename VectorOf<Element, lanes>::Type;

/// Operands are aligned only to their element.
template <class Values>
void load(const float* from, Values& to) {
  std::memcpy(&to, from, sizeof to);
}

template <class Values>
void load(const BFloat16* from, Values& to) {
  constexpr int lanes = sizeof to / sizeof(float);
  Vector<lanes, uint16_t> narrow;
  std::memcpy(&narrow, from, sizeof narrow);
  const auto bits = __builtin_convertvector(narrow, Vector<lanes, uint32_t>) << 16;
  std::memcpy(&to, &bits, sizeof to);
}

template <class Values>
void save(const Values& values, float* to) {
  std::memcpy(to, &values, sizeof values);
}

template <int first, class Values, int... lane>
void interleave(const Values& one, const Values& other, Values& to,
                std::integer_sequence<int, lane...> /*lanes*/) {
  to = __builtin_shufflevector(one, other, (first + lane / 2 + lane % 2 * sizeof...(lane))...);
}

/// Transposes a square of `lanes` by `lanes` in registers.
template <int lanes, class Element>
void transpose_square(const Element* from, int64_t from_stride, float* to, int64_t to_stride) {
  constexpr std::make_integer_sequence<int, lanes> each_lane;
  Vector<lanes> lines[lanes];
#pragma GCC unroll 16
  for (int line = 0; line < lanes; ++line) load(from + line * from_stride, lines[line]);
  // Each perfect shuffle rotates the bits of an element's index by one.
#pragma GCC unroll 4
  for (int done = 1; done < lanes; done *= 2) {
    Vector<lanes> mixed[lanes];
#pragma GCC unroll 8
    for (int line = 0; line < lanes / 2; ++line) {
      interleave<0>(lines[line], lines[line + lanes / 2], mixed[2 * line], each_lane);
      interleave<lanes / 2>(lines[line], lines[line + lanes / 2], mixed[2 * line + 1], each_lane);
    }
#pragma GCC unroll 16
    for (int line = 0; line < lanes; ++line) lines[line] = mixed[line];
  }
#pragma GCC unroll 16
  for (int line = 0; line < lanes; ++line) save(lines[line], to + line * to_stride);
}

/// The same for AVX2, whose shuffles are fast only within each half of a vector. So the loads pair
/// up the halves, and each half is transposed as a square of 4 by 4.
template <class Element>
void transpose_square_by_halves(const Element* from, int64_t from_stride, float* to,
                                int64_t to_stride) {
#pragma GCC unroll 2
  for (int column = 0; column < 8; column += 4) {
    Vector<8> lines[4];
#pragma GCC unroll 4
    for (int line = 0; line < 4; ++line) {
      Vector<4> low;
      Vector<4> high;
      load(from + line * from_stride + column, low);
      load(from + (line + 4) * from_stride + column, high);
      lines[line] = __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
    }
    const Vector<8> mixed[4] = {
        __builtin_shufflevector(lines[0], lines[1], 0, 8, 1, 9, 4, 12, 5, 13),
        __builtin_shufflevector(lines[2], lines[3], 0, 8, 1, 9, 4, 12, 5, 13),
        __builtin_shufflevector(lines[0], lines[1], 2, 10, 3, 11, 6, 14, 7, 15),
        __builtin_shufflevector(lines[2], lines[3], 2, 10, 3, 11, 6, 14, 7, 15)};
#pragma GCC unroll 2
    for (int at = 0; at < 4; at += 2) {
      save(__builtin_shufflevector(mixed[at], mixed[at + 1], 0, 1, 8, 9, 4, 5, 12, 13),
           to + (column + at) * to_stride);
      save(__builtin_shufflevector(mixed[at], mixed[at + 1], 2, 3, 10, 11, 6, 7, 14, 15),
           to + (column + at + 1) * to_stride);
    }
  }
}

/// Writes the columns of `from` as the rows of `to`.
template <int lanes, class Element>
void transpose(const Element* from, int64_t from_stride, int64_t rows, int64_t columns, float* to,
               int64_t to_stride) {
  const int64_t tiled_rows = rows / lanes * lanes;
  const int64_t tiled_columns = columns / lanes * lanes;
  for (int64_t row = 0; row < tiled_rows; row += lanes) {
    for (int64_t column = 0; column < tiled_columns; column += lanes) {
      const Element* square = from + row * from_stride + column;
      if constexpr (lanes == 8) {
        transpose_square_by_halves(square, from_stride, to + column * to_stride + row, to_stride);
      } else {
        transpose_square<lanes>(square, from_stride, to + column * to_stride + row, to_stride);
      }
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < tiled_rows ? tiled_columns : 0; column < columns; ++column) {
      to[column * to_stride + row] = static_cast<float>(from[row * from_stride + column]);
    }
  }
}

}  // namespace ringtrain::cpu
