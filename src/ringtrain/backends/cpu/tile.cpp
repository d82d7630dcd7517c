// The GEMM's micro-kernel. For each step along the depth, it loads two vectors of the right factor,
// broadcasts one element from each row of the left, and adds their products to the tile's sums.
#include "ringtrain/backends/cpu/tile.h"

#include <algorithm>

#include "ringtrain/backends/cpu/vectors.h"

namespace ringtrain::cpu {
namespace {

// Steps along the depth between two rounds of prefetching.
constexpr int burst = 16;

template <int rows, int lanes, bool left_transposed>
class TileSums {
 public:
  static constexpr int columns = 2 * lanes;

  TileSums(const Strip& strip, const float* panel, const float* result, Prefetcher& prefetcher)
      : left_(strip.left), right_(panel) {
#pragma GCC unroll 12
    for (int row = 0; row < rows; ++row) offsets_[row] = offset_of(strip, row);
    const float* last = result + (strip.rows - 1) * strip.sums_stride;
    for (int64_t remaining = strip.depth; remaining > 0; remaining -= burst) {
      if (result <= last) {
        __builtin_prefetch(result);
        __builtin_prefetch(result + columns - 1);
        result += strip.sums_stride;
      }
      prefetcher.step();
      advance(std::min<int64_t>(remaining, burst));
    }
  }

  void write(float* to, int64_t stride, bool add) {
#pragma GCC unroll 12
    for (int row = 0; row < rows; ++row, to += stride) {
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        Vector<lanes> sum = sums_[row][half];
        if (add) {
          Vector<lanes> before;
          load(to + half * lanes, before);
          sum += before;
        }
        save(sum, to + half * lanes);
      }
    }
  }

 private:
  static constexpr int64_t depth_stride = left_transposed ? Tiling(lanes).rows : 1;

  // A row beyond the edge of a matrix must not be read. In a packed group it holds old values.
  static int64_t offset_of(const Strip& strip, int64_t row) {
    if (left_transposed) return row;
    if (!Tiling(lanes).reads_in_place()) return row * Tiling::left_stride;
    return std::min(row, strip.rows - 1) * strip.left_stride;
  }

  void advance(int64_t steps) {
    const float* end = right_ + steps * columns;
    // If this loop is unrolled, GCC moves the sums between registers, and spills some of them.
#pragma GCC unroll 1
    for (; right_ != end; right_ += columns, left_ += depth_stride) {
      Vector<lanes> first;
      Vector<lanes> second;
      load(right_, first);
      load(right_ + lanes, second);
#pragma GCC unroll 12
      for (int row = 0; row < rows; ++row) {
        const float factor = left_[offsets_[row]];
        sums_[row][0] += factor * first;
        sums_[row][1] += factor * second;
      }
    }
  }

  const float* left_;
  const float* right_;
  int64_t offsets_[rows];
  Vector<lanes> sums_[rows][2] = {};
};

template <int rows, int lanes, bool left_transposed>
void multiply_tiles(const Strip& given) {
  using Sums = TileSums<rows, lanes, left_transposed>;
  constexpr int width = Sums::columns;
  const Strip strip = given;
  Prefetcher prefetcher(given.upcoming,
                        divide_up(strip.columns, width) * divide_up(strip.depth, burst));
  const float* panel = strip.right;
  for (int64_t first = 0; first < strip.columns; first += width) {
    float* result = strip.sums + first;
    Sums sums(strip, panel, result, prefetcher);
    panel += Tiling(lanes).panel_size();
    const int64_t columns = std::min<int64_t>(width, strip.columns - first);
    if (strip.rows == rows && columns == width) {
      sums.write(result, strip.sums_stride, strip.add);
      continue;
    }
    float whole[rows * width];
    sums.write(whole, width, false);
    for (int64_t row = 0; row < strip.rows; ++row, result += strip.sums_stride) {
      for (int64_t column = 0; column < columns; ++column) {
        result[column] = whole[row * width + column] + (strip.add ? result[column] : 0);
      }
    }
  }
}

template <int thirds, bool left_transposed>
void multiply_rows(VectorLevel level, const Strip& strip) {
  run_vectorised(level, [&](auto lanes) {
    multiply_tiles<Tiling(lanes).rows / 3 * thirds, lanes, left_transposed>(strip);
  });
}

template <bool left_transposed>
void multiply_oriented(VectorLevel level, const Strip& strip) {
  const int third = Tiling(lanes_of(level)).rows / 3;
  if (strip.rows > 2 * third) return multiply_rows<3, left_transposed>(level, strip);
  if (strip.rows > third) return multiply_rows<2, left_transposed>(level, strip);
  multiply_rows<1, left_transposed>(level, strip);
}

}  // namespace

void multiply(VectorLevel level, const Strip& strip) {
  if (strip.left_transposed) return multiply_oriented<true>(level, strip);
  multiply_oriented<false>(level, strip);
}

}  // namespace ringtrain::cpu
