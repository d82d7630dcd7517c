#pragma once

#include <array>
#include <cstddef>

#include "ringtrain/backends/cpu/processor.h"

namespace ringtrain::cpu {

/// How a GEMM is cut up. A tile's sums stay in registers; a block of the right factor, packed
/// into panels as wide as a tile, stays in the second-level cache; and the left factor passes
/// through in groups of rows.
struct Tiling {
  static constexpr int64_t depth = 256;
  static constexpr int64_t group_rows = 48;
  static constexpr int64_t panels_per_block = 8;
  /// Between the rows of a packed group. A power of two would put them into the same cache sets.
  static constexpr int64_t left_stride = depth + 16;

  /// The sums take three quarters of the registers: AVX-512 has 32, and the others 16.
  constexpr explicit Tiling(int vector_lanes)
      : lanes(vector_lanes), rows(lanes == 16 ? 12 : 6), columns(2 * lanes) {}

  constexpr int64_t block_columns() const { return panels_per_block * columns; }
  constexpr int64_t panel_size() const { return (depth + 1) * columns; }

  int lanes;
  int rows;
  int columns;
};

/// Lines of memory that will be needed soon.
struct Region {
  const std::byte* first = nullptr;
  int64_t stride = 0;  ///< In bytes
  int64_t lines = 0;
  int64_t bytes = 0;  ///< Of each line
};

/// sums[rows, columns] = left[rows, depth] * right[depth, columns], for at most one whole tile.
struct Tile {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* left;     ///< In a packed group
  bool left_transposed;  ///< The group is [depth, group_rows], and not [group_rows, left_stride]
  const float* right;    ///< A panel
  float* sums;
  int64_t sums_stride;
  bool add;
  /// Fetched into cache a little at a time, as the arithmetic goes on. One core cannot have more
  /// than a dozen fetches under way, so asking for them all at once would stall it.
  std::array<Region, 4> upcoming;
};

void multiply(VectorLevel level, const Tile& tile);

}  // namespace ringtrain::cpu
