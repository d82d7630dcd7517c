#pragma once

#include <cstdint>

/// Divides 0 .. total - 1 into consecutive parts whose lengths differ by at most one.
namespace ringtrain {

/// The product of two counts may not fit in 64 bits.
__extension__ using WideInteger = __int128;

/// The part after the last starts at `total`.
constexpr int64_t start_of_part(int64_t part, int64_t total, int64_t parts) {
  return static_cast<int64_t>(WideInteger{total} * part / parts);
}

constexpr int64_t part_with(int64_t index, int64_t total, int64_t parts) {
  return static_cast<int64_t>((WideInteger{index + 1} * parts - 1) / total);
}

}  // namespace ringtrain
