// A GEMM of a few rows with a transposed right factor, as in every layer of a step of decoding.
// Each weight is used only a few times, so packing it would cost about as much as multiplying it.
// Here each result is a dot product of two rows, which are read where they lie. A tile has 3 rows
// of the left factor and 4 of the right, and prefetches the right factor's next rows.
#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/gemm.h"
#include "ringtrain/backends/cpu/vectors.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

constexpr int tile_rows = 3;
constexpr int tile_columns = 4;
constexpr int64_t max_rows = 64;
// The left factor is read again for every tile's columns, so it must stay in the L2 cache.
constexpr int64_t max_left_elements = 48 << 10;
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

// to[column] = the sum of the lanes of sums[column]
template <int lanes>
void add_lanes(const Vector<lanes> (&sums)[tile_columns], float* to) {
  Vector<4> parts[tile_columns];
#pragma GCC unroll 4
  for (int column = 0; column < tile_columns; ++column) fold<lanes>(sums[column], parts[column]);
  const auto add_pairs = [](Vector<4> one, Vector<4> other) {
    return __builtin_shufflevector(one, other, 0, 2, 4, 6) +
           __builtin_shufflevector(one, other, 1, 3, 5, 7);
  };
  save(add_pairs(add_pairs(parts[0], parts[1]), add_pairs(parts[2], parts[3])), to);
}

template <class Element>
struct Tile {
  const float* left;
  const Element* right;
  int64_t depth;
  int64_t columns;  ///< The tile repeats the last of them, if there are too few.
  float* sums;      ///< With a stride of run_columns
  uintptr_t ahead;  ///< The next address to prefetch
  int64_t pace;     ///< Bytes to prefetch for each step
};

template <int rows, int lanes, class Element>
void multiply_tile(Tile<Element>& tile) {
  const int64_t depth = tile.depth;
  const Element* right[tile_columns];
#pragma GCC unroll 4
  for (int column = 0; column < tile_columns; ++column) {
    right[column] = tile.right + std::min<int64_t>(column, tile.columns - 1) * depth;
  }
  Vector<lanes> sums[rows][tile_columns] = {};
  const int64_t whole = depth / lanes * lanes;
#pragma GCC unroll 1
  for (int64_t at = 0; at < whole; at += lanes, tile.ahead += tile.pace) {
    if constexpr (rows < tile_rows) __builtin_prefetch(reinterpret_cast<void*>(tile.ahead + 64), 0, 2);
    __builtin_prefetch(reinterpret_cast<void*>(tile.ahead), 0, 2);
    Vector<lanes> inputs[rows];
#pragma GCC unroll 3
    for (int row = 0; row < rows; ++row) load(tile.left + row * depth + at, inputs[row]);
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
  for (int64_t at = whole; at < depth; ++at) {
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < tile_columns; ++column) {
        tile.sums[row * run_columns + column] +=
            tile.left[row * depth + at] * static_cast<float>(right[column][at]);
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
  const int64_t pace = divide_up(step_bytes, divide_up(rows, tile_rows));
  for (int64_t first = 0; first < columns; first += tile_columns) {
    const Element* weights = right + first * depth;
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(weights) + tile_columns * depth * sizeof(Element) + lookahead_bytes;
    Tile<Element> tile{left, weights, depth, columns - first, sums + first, ahead, pace};
    int64_t remaining = rows;
    for (; remaining >= tile_rows; remaining -= tile_rows) {
      multiply_tile<tile_rows, lanes>(tile);
      tile.left += tile_rows * depth;
      tile.sums += tile_rows * run_columns;
    }
    if (remaining == 2) multiply_tile<2, lanes>(tile);
    if (remaining == 1) multiply_tile<1, lanes>(tile);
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
