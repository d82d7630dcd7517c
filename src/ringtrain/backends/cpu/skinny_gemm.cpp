// A GEMM of a few rows with a transposed right factor, as in every layer of a step of decoding.
// Each weight is used only a few times, so packing it would cost about as much as multiplying it.
// Here each result is a dot product of two rows, which are read where they lie. A tile has 3 rows
// of the left factor and 4 of the right, and prefetches the right factor's next rows.
#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/gemm.h"
#include "ringtrain/backends/cpu/prefetcher.h"
#include "ringtrain/backends/cpu/vectors.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

constexpr int tile_rows = 3;
constexpr int tile_columns = 4;
constexpr int64_t max_rows = 64;
// The left factor is read again for every tile's columns, so it must stay in the L2 cache.
constexpr int64_t max_left_elements = 48 << 10;
// The tile's rows of the right factor stay in the L1 cache, in pieces of at most this depth.
constexpr int64_t max_depth = 768;
// Results are finished and stored in runs of this many columns.
constexpr int64_t run_columns = 64;

template <int lanes>
void fold(const Vector<lanes>& values, Vector<4>& to) {
  if constexpr (lanes == 4) {
    to = values;
  } else {
    Vector<lanes / 2> halves[2];
    std::memcpy(halves, &values, sizeof values);
    fold<lanes / 2>(halves[0] + halves[1], to);
  }
}

// to[column] += the sum of the lanes of sums[column]
template <int lanes>
void add_lanes(const Vector<lanes> (&sums)[tile_columns], float* to) {
  Vector<4> parts[tile_columns];
#pragma GCC unroll 4
  for (int column = 0; column < tile_columns; ++column) fold<lanes>(sums[column], parts[column]);
  const auto add_pairs = [](Vector<4> one, Vector<4> other) {
    return __builtin_shufflevector(one, other, 0, 2, 4, 6) +
           __builtin_shufflevector(one, other, 1, 3, 5, 7);
  };
  Vector<4> before;
  load(to, before);
  save(before + add_pairs(add_pairs(parts[0], parts[1]), add_pairs(parts[2], parts[3])), to);
}

template <class Element>
struct Tile {
  const float* left;
  const Element* right;
  int64_t stride;  ///< Of both factors
  int64_t depth;
  int64_t columns;         ///< The tile repeats the last of them, if there are too few.
  float* sums;             ///< With a stride of run_columns
  const std::byte* ahead;  ///< What to prefetch next. It may lie past the end, which does no harm.
  int64_t pace;            ///< Bytes to prefetch in each step
};

template <int rows, int lanes, class Element>
void multiply_tile(Tile<Element>& tile) {
  const Element* right[tile_columns];
#pragma GCC unroll 4
  for (int column = 0; column < tile_columns; ++column) {
    right[column] = tile.right + std::min<int64_t>(column, tile.columns - 1) * tile.stride;
  }
  Vector<lanes> sums[rows][tile_columns] = {};
  const int64_t whole = tile.depth / lanes * lanes;
#pragma GCC unroll 1
  for (int64_t at = 0; at < whole; at += lanes, tile.ahead += tile.pace) {
    // If this is the only tile of its columns, it must prefetch as much as it reads.
    constexpr int64_t lines = divide_up(tile_columns * lanes * sizeof(Element), cache_line);
#pragma GCC unroll 4
    for (int64_t line = 0; line < lines; ++line)
      __builtin_prefetch(tile.ahead + line * cache_line, 0, 2);
    Vector<lanes> inputs[rows];
#pragma GCC unroll 3
    for (int row = 0; row < rows; ++row) load(tile.left + row * tile.stride + at, inputs[row]);
#pragma GCC unroll 4
    for (int column = 0; column < tile_columns; ++column) {
      Vector<lanes> weights;
      load(right[column] + at, weights);
#pragma GCC unroll 3
      for (int row = 0; row < rows; ++row) sums[row][column] += inputs[row] * weights;
    }
  }
#pragma GCC unroll 3
  for (int row = 0; row < rows; ++row) add_lanes<lanes>(sums[row], tile.sums + row * run_columns);
  for (int64_t at = whole; at < tile.depth; ++at) {
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < tile_columns; ++column) {
        tile.sums[row * run_columns + column] +=
            tile.left[row * tile.stride + at] * static_cast<float>(right[column][at]);
      }
    }
  }
}

// sums[rows, columns] = left[rows, depth] * right[columns, depth]'
template <int lanes, class Element>
void multiply_run(const float* left, int64_t rows, const Element* right, int64_t columns,
                  int64_t depth, float* sums) {
  constexpr int64_t lookahead_bytes = 4096;
  constexpr int64_t step_bytes = tile_columns * lanes * sizeof(Element);
  const int64_t piece = even_step(depth, max_depth, lanes);
  std::fill_n(sums, rows * run_columns, 0.0F);
  Tile<Element> tile{.stride = depth, .pace = divide_up(step_bytes, divide_up(rows, tile_rows))};
  for (int64_t first = 0; first < columns; first += tile_columns) {
    tile.columns = columns - first;
    tile.ahead = reinterpret_cast<const std::byte*>(right + (first + tile_columns) * depth) +
                 lookahead_bytes;
    for (int64_t at = 0; at < depth; at += piece) {
      tile.depth = std::min(piece, depth - at);
      tile.right = right + first * depth + at;
      for (int64_t row = 0; row < rows; row += tile_rows) {
        tile.left = left + row * depth + at;
        tile.sums = sums + row * run_columns + first;
        switch (rows - row) {
          case 1:
            multiply_tile<1, lanes>(tile);
            break;
          case 2:
            multiply_tile<2, lanes>(tile);
            break;
          default:
            multiply_tile<tile_rows, lanes>(tile);
        }
      }
    }
  }
}

}  // namespace

bool is_skinny(const Gemm& gemm) {
  return !gemm.transpose_left && gemm.transpose_right && !gemm.result.add &&
         gemm.left.rows() <= max_rows && gemm.left.elements() <= max_left_elements;
}

void multiply_skinny(const Resources& resources, const Gemm& gemm) {
  const int64_t rows = gemm.left.rows();
  const int64_t depth = gemm.left.columns();
  const int64_t columns = gemm.right.rows();
  const bool narrow = gemm.left.dtype() == DType::bf16;
  const Floats result(gemm.result.tensor);
  const Loop loop{divide_up(columns, tile_columns), tile_columns * depth * divide_up(rows, 16),
                  rows * (run_columns + (narrow ? depth : 0))};
  Team(resources, loop).run_plain([&](const Part& part) {
    run_vectorised(resources.vectors, [&](auto lanes) {
      float* sums = part.scratch;
      const float* left = Floats(gemm.left).read(0, rows * depth, sums + rows * run_columns);
      const int64_t end = std::min(part.end * tile_columns, columns);
      for (int64_t first = part.begin * tile_columns; first < end; first += run_columns) {
        const int64_t count = std::min(run_columns, end - first);
        const auto multiply_by = [&](const auto* right) {
          multiply_run<lanes>(left, rows, right + first * depth, count, depth, sums);
        };
        narrow ? multiply_by(gemm.right.data<BFloat16>()) : multiply_by(gemm.right.data<float>());
        for (int64_t row = 0; row < rows; ++row) {
          gemm.finish(row, first, count, sums + row * run_columns);
          result.copy_in(row * columns + first, count, sums + row * run_columns);
        }
      }
    });
  });
}

}  // namespace ringtrain::cpu
