// Goto's blocked GEMM. A block of the right factor, 256 by 256, is packed to stay in the L2 cache,
// and strips of the left factor pass by it. A core would wait for memory as long as it takes to
// multiply some 25 rows, so the next block and group are packed while the present ones are
// multiplied.
#include "ringtrain/backends/cpu/gemm.h"

#include <utility>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/packing.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  /// Up to `count` places from `first` on; none if that is the end.
  Range from(int64_t first, int64_t count) const { return {first, std::min(first + count, end)}; }
  /// One of `count` shares, cut at multiples of `unit`.
  Range share(int64_t index, int64_t count, int64_t unit) const {
    const int64_t units = divide_up(end, unit);
    return {units * index / count * unit, std::min(units * (index + 1) / count * unit, end)};
  }
};

/// Of the right factor.
struct Block {
  Range depth;
  Range columns;
};

int64_t depth_of(const Gemm& gemm) {
  return gemm.transpose_left ? gemm.left.rows() : gemm.left.columns();
}

// Rows that lie a multiple of 4 KiB apart share one set of the L1 cache, and would evict each
// other.
bool reads_left_in_place(const Gemm& gemm, const Tiling& tiling) {
  return tiling.reads_in_place() && !gemm.transpose_left && gemm.left.dtype() == DType::fp32 &&
         gemm.left.columns() % 1024 != 0;
}

// One thread's rectangle of the result.
class Worker {
 public:
  static int64_t scratch(const Gemm& gemm, const Tiling& tiling, int64_t rows) {
    const int64_t waiting = depth_of(gemm) > Tiling::depth ? rows : tiling.rows;
    const bool narrow = gemm.result.tensor.dtype() == DType::bf16;
    return 2 * (group_size + block_size(tiling)) + (narrow ? waiting * Tiling::block_columns : 0);
  }

  Worker(const Gemm& gemm, VectorLevel level, Range rows, Range columns, float* scratch)
      : gemm_(gemm),
        level_(level),
        tiling_(lanes_of(level)),
        left_(gemm.left),
        right_(gemm.right),
        result_(gemm.result.tensor),
        narrow_(gemm.result.tensor.dtype() == DType::bf16),
        in_place_(reads_left_in_place(gemm, tiling_)),
        rows_(rows),
        columns_(columns),
        depth_{0, depth_of(gemm)},
        depth_step_(even_step(depth_.size(), Tiling::depth, 16)),
        column_step_(even_step(columns.size(), Tiling::block_columns, tiling_.columns)),
        group_(scratch),
        next_group_(group_ + group_size),
        block_(next_group_ + group_size),
        next_block_(block_ + block_size(tiling_)),
        waiting_sums_(next_block_ + block_size(tiling_)) {}

  void run() {
    const Range first_rows = rows_.from(rows_.begin, Tiling::group_rows);
    Block block{depth_.from(0, depth_step_), columns_.from(columns_.begin, column_step_)};
    start_block(block, 1);
    start_group(first_rows, block, 1);
    while (block.columns.size() > 0) {
      take_up(block_packing_, block_, next_block_);
      const Block next = after(block);
      start_block(next, strips_in(rows_));
      for (Range rows = first_rows; rows.size() > 0;) {
        take_up(group_packing_, group_, next_group_);
        const Range next_rows = rows_.from(rows.end, Tiling::group_rows);
        const bool last = next_rows.size() == 0;
        start_group(last ? first_rows : next_rows, last ? next : block, strips_in(rows));
        multiply_group(rows, block);
        rows = next_rows;
      }
      block = next;
    }
  }

 private:
  using Source = Packing::Source;

  static constexpr int64_t group_size = Tiling::group_rows * Tiling::left_stride;
  static int64_t block_size(const Tiling& tiling) {
    return Tiling::block_columns / tiling.columns * tiling.panel_size();
  }

  static void take_up(Packing& packing, float*& present, float*& next) {
    packing.finish();
    packing = {};
    std::swap(present, next);
  }

  Block after(const Block& block) const {
    if (block.depth.end < depth_.end) {
      return {depth_.from(block.depth.end, depth_step_), block.columns};
    }
    return {depth_.from(0, depth_step_), columns_.from(block.columns.end, column_step_)};
  }

  int64_t strips_in(Range rows) const { return divide_up(rows.size(), tiling_.rows); }

  static Rectangle part_of(const Rectangle& matrix, bool transposed, Range rows, Range columns) {
    if (transposed) std::swap(rows, columns);
    return matrix.part(rows.begin, columns.begin, rows.size(), columns.size());
  }

  void start_block(const Block& block, int64_t strips) {
    if (block.columns.size() == 0) return;
    const bool transposed = gemm_.transpose_right;
    block_packing_ = {level_, transposed ? Source::transposed_right : Source::right,
                      part_of(right_, transposed, block.depth, block.columns), next_block_, strips};
  }

  void start_group(Range rows, const Block& block, int64_t strips) {
    if (in_place_ || block.columns.size() == 0) return;
    const bool transposed = gemm_.transpose_left;
    group_packing_ = {level_, transposed ? Source::transposed_left : Source::left,
                      part_of(left_, transposed, rows, block.depth), next_group_, strips};
  }

  // A bf16 result must be rounded only once, so its sums wait in scratch until they are complete.
  float* sums_of(int64_t row, const Block& block) const {
    if (!narrow_) {
      return gemm_.result.tensor.data<float>() + row * result_.stride + block.columns.begin;
    }
    return waiting_sums_ + (depth_.end > Tiling::depth ? row - rows_.begin : 0) * sums_stride();
  }
  int64_t sums_stride() const { return narrow_ ? Tiling::block_columns : result_.stride; }

  void multiply_group(Range group, const Block& block) {
    const bool complete = block.depth.end == depth_.end;
    Strip strip{.columns = block.columns.size(),
                .depth = block.depth.size(),
                .left_stride = in_place_ ? left_.stride : Tiling::left_stride,
                .left_transposed = gemm_.transpose_left,
                .right = block_,
                .sums_stride = sums_stride(),
                .add = block.depth.begin > 0 || (gemm_.result.add && !narrow_)};
    for (int64_t row = group.begin; row < group.end; row += tiling_.rows) {
      const Range rows = group.from(row, tiling_.rows);
      strip.rows = rows.size();
      strip.left = in_place_ ? gemm_.left.data<float>() + row * left_.stride + block.depth.begin
                             : group_ + (row - group.begin) * Tiling::left_stride;
      strip.sums = sums_of(row, block);
      strip.upcoming = {
          in_place_ ? left_after(rows, block) : group_packing_.upcoming(),
          block_packing_.upcoming(),
          narrow_ && complete ? part_of(result_, false, rows, block.columns).region() : Region()};
      multiply(level_, strip);
      group_packing_.advance();
      block_packing_.advance();
      if (complete) finish(rows, block);
    }
  }

  // What the next strip reads of the left factor.
  Region left_after(Range rows, const Block& block) const {
    const bool last = rows.end == rows_.end;
    return part_of(left_, false, rows_.from(last ? rows_.begin : rows.end, tiling_.rows),
                   last ? after(block).depth : block.depth)
        .region();
  }

  // All that follows the sums, while they are in cache.
  void finish(Range rows, const Block& block) const {
    const bool relu = gemm_.activation == Activation::relu;
    if (!narrow_ && !gemm_.bias && !relu) return;
    run_vectorised(level_, [&](auto /*lanes*/) {
      const Floats result(gemm_.result.tensor);
      const int64_t first = block.columns.begin;
      const int64_t count = block.columns.size();
      float* sums = sums_of(rows.begin, block);
      for (int64_t row = rows.begin; row < rows.end; ++row, sums += sums_stride()) {
        const int64_t offset = row * result_.stride + first;
        gemm_.finish(row, first, count, sums);
        if (narrow_ && gemm_.result.add) {
          float before[Tiling::block_columns];
          add_scaled(1, result.read(offset, count, before), count, sums);
        }
        result.commit(offset, count, sums);
      }
    });
  }

  const Gemm& gemm_;
  VectorLevel level_;
  Tiling tiling_;
  Rectangle left_;
  Rectangle right_;
  Rectangle result_;
  bool narrow_;
  bool in_place_;
  Range rows_;
  Range columns_;
  Range depth_;
  int64_t depth_step_;
  int64_t column_step_;

  // Scratch
  float *group_, *next_group_, *block_, *next_block_, *waiting_sums_;
  Packing group_packing_;
  Packing block_packing_;
};

// Each thread packs for itself and waits for no other. This finds the grid of rectangles whose
// largest takes the least time, in which packing a row or a column counts as 16 more of the other.
class Grid {
 public:
  Grid(const Tiling& tiling, const Shape& result, int threads)
      : tiling_(tiling), rows_{0, result.rows()}, columns_{0, result.columns()} {
    const auto time = [&](int64_t down, int64_t across) {
      return (tallest(down) + 16) * (widest(across) + 16);
    };
    for (int64_t down = 1; down <= std::min<int64_t>(threads, row_units()); ++down) {
      const int64_t across = std::min(threads / down, column_units());
      if (time(down, across) >= time(down_, across_)) continue;
      down_ = down;
      across_ = across;
    }
  }

  int64_t size() const { return down_ * across_; }
  int64_t max_rows() const { return tallest(down_); }
  Range rows(int64_t cell) const { return rows_.share(cell / across_, down_, tiling_.rows); }
  Range columns(int64_t cell) const {
    return columns_.share(cell % across_, across_, tiling_.columns);
  }

 private:
  int64_t row_units() const { return divide_up(rows_.end, tiling_.rows); }
  int64_t column_units() const { return divide_up(columns_.end, tiling_.columns); }
  int64_t tallest(int64_t down) const { return divide_up(row_units(), down) * tiling_.rows; }
  int64_t widest(int64_t across) const {
    return divide_up(column_units(), across) * tiling_.columns;
  }

  Tiling tiling_;
  Range rows_;
  Range columns_;
  int64_t down_ = 1;
  int64_t across_ = 1;
};

}  // namespace

void multiply(const Resources& resources, const Gemm& gemm) {
  if (is_skinny(gemm)) return multiply_skinny(resources, gemm);
  const Tiling tiling(lanes_of(resources.vectors));
  const Shape& result = gemm.result.tensor.shape();
  const Grid grid(tiling, result, resources.threads);
  // Sixteen multiplications take about as long as one element of another loop.
  const int64_t work = result.elements() * depth_of(gemm) / 16 / grid.size();
  Team(resources, {grid.size(), work, Worker::scratch(gemm, tiling, grid.max_rows())})
      .run_plain([&](const Part& part) {
        for (int64_t cell = part.begin; cell < part.end; ++cell) {
          Worker(gemm, resources.vectors, grid.rows(cell), grid.columns(cell), part.scratch).run();
        }
      });
}

}  // namespace ringtrain::cpu
