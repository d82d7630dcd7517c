// The compiler vectorises these loops.
#include "ringtrain/comm/algorithms/sum.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>

#include "ringtrain/backends/cpu/processor.h"
#include "ringtrain/comm/algorithms/element_types.h"

namespace ringtrain {
namespace {

template <class Operator>
struct Wrapping {
  template <class Number>
  Number operator()(Number one, Number other) const {
    if constexpr (std::is_integral_v<Number>) {
      using Unsigned = std::make_unsigned_t<Number>;
      return static_cast<Number>(Operator()(Unsigned(one), Unsigned(other)));
    } else {
      return Operator()(one, other);
    }
  }
};

// Two ranks may combine the same pair in opposite orders, so the result for NaN and for -0 must not
// depend on the order.
template <bool is_min>
struct Extreme {
  template <class Number>
  Number operator()(Number one, Number other) const {
    if constexpr (std::is_floating_point_v<Number>) {
      if (std::isunordered(one, other)) return std::numeric_limits<Number>::quiet_NaN();
      if (one == other) return std::signbit(one) == is_min ? one : other;
    }
    return (one < other) == is_min ? one : other;
  }
};

/// Calls work(element, number, the function that combines two numbers).
template <class Work>
void with_rule(DType dtype, Reduction reduction, const Work& work) {
  with_types(dtype, [&](auto element, auto number) {
    switch (reduction) {
      case Reduction::sum:
      case Reduction::average:
        return work(element, number, Wrapping<std::plus<>>());
      case Reduction::product:
        return work(element, number, Wrapping<std::multiplies<>>());
      case Reduction::min:
        return work(element, number, Extreme<true>());
      case Reduction::max:
        return work(element, number, Extreme<false>());
    }
  });
}

cpu::VectorLevel vector_level() {
  static const cpu::VectorLevel level = cpu::choose_vector_level();
  return level;
}

void prefetch(Strided arrays, int64_t bytes) {
  for (int index = 0; index < arrays.count; ++index) {
    for (int64_t line = 0; line < bytes; line += 64) __builtin_prefetch(arrays[index] + line, 1);
  }
}

/// Calls visit(offset) for every whole piece, and returns where the last one ends. It advances
/// through several parts of the array in turns, because a core's prefetcher keeps only a few cache
/// lines of each stream in flight.
int64_t interleave(int64_t bytes, int64_t piece_bytes, auto visit) {
  constexpr int streams = 3;
  const int64_t part_bytes = bytes / piece_bytes / streams * piece_bytes;
  for (int64_t at = 0; at < part_bytes; at += piece_bytes) {
    for (int stream = 0; stream < streams; ++stream) visit(stream * part_bytes + at);
  }
  int64_t at = streams * part_bytes;
  for (; at + piece_bytes <= bytes; at += piece_bytes) visit(at);
  return at;
}

template <class Element, class Sum, int count>
void sum_piece(Strided terms, Strided sums, auto combine) {
  std::array<Sum, count> piece;
  const auto* first = reinterpret_cast<const Element*>(terms[0]);
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here
  for (int at = 0; at < count; ++at) piece[at] = static_cast<Sum>(first[at]);
  for (int index = 1; index < terms.count; ++index) {
    const auto* term = reinterpret_cast<const Element*>(terms[index]);
    for (int at = 0; at < count; ++at) piece[at] = combine(piece[at], static_cast<Sum>(term[at]));
  }
  for (int index = 0; index < sums.count; ++index) {
    auto* sum = reinterpret_cast<Element*>(sums[index]);
    for (int at = 0; at < count; ++at) sum[at] = static_cast<Element>(piece[at]);
  }
}

}  // namespace

void add_to(std::span<std::byte> sums, const std::byte* terms, DType dtype, Reduction reduction) {
  with_rule(dtype, reduction, [&]<class Element, class Sum>(Element, Sum, auto combine) {
    cpu::run_vectorised(vector_level(), [=](auto /*lanes*/) {
      auto* __restrict sum = reinterpret_cast<Element*>(sums.data());
      const auto* __restrict term = reinterpret_cast<const Element*>(terms);
      const size_t count = sums.size() / sizeof(Element);
      for (size_t at = 0; at < count; ++at) {
        sum[at] =
            static_cast<Element>(combine(static_cast<Sum>(sum[at]), static_cast<Sum>(term[at])));
      }
    });
  });
}

void sum_arrays(Strided terms, Strided sums, int64_t bytes, DType dtype, Reduction reduction) {
  // Most cache lines come from another core's cache. Wide vectors keep more of them in flight.
  with_rule(dtype, reduction, [&]<class Element, class Sum>(Element, Sum, auto combine) {
    cpu::run_vectorised(vector_level(), [=](auto lanes) {
      constexpr int in_registers = 8 * lanes * sizeof(float) / sizeof(Sum);
      constexpr int64_t piece_bytes = in_registers * sizeof(Element);
      constexpr int64_t ahead = 2048;
      int64_t offset = interleave(bytes, piece_bytes, [=](int64_t at) {
        if (at + ahead + piece_bytes <= bytes) prefetch(terms.from(at + ahead), piece_bytes);
        sum_piece<Element, Sum, in_registers>(terms.from(at), sums.from(at), combine);
      });
      for (; offset < bytes; offset += sizeof(Element)) {
        sum_piece<Element, Sum, 1>(terms.from(offset), sums.from(offset), combine);
      }
    });
  });
}

void copy_between_cores(const std::byte* from, std::byte* to, int64_t bytes) {
  cpu::run_vectorised(vector_level(), [=](auto lanes) {
    using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;
    constexpr int64_t piece_bytes = 128;
    const int64_t done =
        interleave(bytes, piece_bytes, [source = from, target = to](int64_t piece) {
          for (size_t at = 0; at < piece_bytes; at += sizeof(Vector)) {
            Vector values;
            std::memcpy(&values, source + piece + at, sizeof values);
            std::memcpy(target + piece + at, &values, sizeof values);
          }
        });
    std::copy(from + done, from + bytes, to + done);
  });
}

void divide(const Tensor& values, int divisor) {
  with_types(values.dtype(), [&]<class Element, class Number>(Element, Number) {
    for (Element& value : std::span(static_cast<Element*>(values.raw()), values.elements())) {
      value = static_cast<Element>(static_cast<Number>(value) / static_cast<Number>(divisor));
    }
  });
}

}  // namespace ringtrain
