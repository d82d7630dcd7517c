#pragma once

#include "ringtrain/backends/cpu/prefetcher.h"
#include "ringtrain/backends/cpu/processor.h"

namespace ringtrain::cpu {

/// How a GEMM is cut up. A tile's sums stay in registers; a block of the right factor, packed
/// into panels as wide as a tile, stays in the L2 cache; and the left factor passes through in
/// groups of rows.
struct Tiling {
  static constexpr int64_t depth = 256;
  static constexpr int64_t group_rows = 48;
  static constexpr int64_t block_columns = 256;
  /// Between the rows of a packed group. A power of two would put them into the same cache sets.
  static constexpr int64_t left_stride = depth + 16;

  /// The sums take three quarters of the registers: AVX-512 has 32, and the others 16.
  constexpr explicit Tiling(int vector_lanes)
      : lanes(vector_lanes), rows(lanes == 16 ? 12 : 6), columns(2 * lanes) {}

  constexpr int64_t strip_size() const { return rows * left_stride; }
  constexpr int64_t panel_size() const { return (depth + 1) * columns; }
  /// Whether a tile can read the left factor's rows where they lie, at any stride. That takes a
  /// register for each row's address, and there are too few for twelve.
  constexpr bool reads_in_place() const { return rows <= 6; }

  int lanes;
  int rows;
  int columns;
};

/// A row of tiles: sums[rows, columns] = left[rows, depth] * right[depth, columns].
struct Strip {
  int64_t rows;  ///< At most a tile's
  int64_t columns;
  int64_t depth;
  const float* left;
  int64_t left_stride;   ///< Between rows. It is Tiling::left_stride unless reads_in_place().
  bool left_transposed;  ///< `left` is packed as [depth, a tile's rows]
  const float* right;    ///< A packed block
  float* sums;
  int64_t sums_stride;
  bool add;
  Prefetcher::Regions upcoming;
};

void multiply(VectorLevel level, const Strip& strip);

}  // namespace ringtrain::cpu
