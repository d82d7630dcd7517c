// The second step of a column sum, which column_sums.cuh describes. A block takes 32 columns of the
// partial sums. Its 32 groups of 8 threads read the slabs in turn, and then add up their sums.

#include "ringtrain/backends/cuda/column_sums.cuh"
#include "ringtrain/backends/cuda/cuda_backend.h"

namespace ringtrain::cuda {
namespace {

struct Target {
  float* sums;
  bool add;
};

Target target_of(const Destination& to) { return {to.tensor.data<float>(), to.add}; }

RINGTRAIN_KERNEL sum_columns(PartialSums partial_sums, Target first, Target second, Target third) {
  partial_sums.add_up([&](int kind, int column, float total) {
    if (kind == 0) deliver(first.sums[column], total, first.add);
    if (kind == 1 && second.sums != nullptr) deliver(second.sums[column], total, second.add);
    if (kind == 2) deliver(third.sums[column], total, third.add);
  });
}

}  // namespace

Slabs::Slabs(int64_t matrix_rows, int64_t matrix_columns, int thread_columns, SlabLimits limits)
    : rows(matrix_rows),
      columns(as_int(matrix_columns)),
      groups(divide_up(columns, thread_columns), limits.max_group_threads),
      tile_columns(groups.threads() * thread_columns),
      tiles(as_int(divide_up(columns, tile_columns))) {
  const int64_t max_slabs = divide_up(limits.max_blocks, std::max(tiles, 1));
  slab_rows =
      round_up(std::max<int64_t>(divide_up(rows, max_slabs), limits.min_rows), groups.per_block());
  count = as_int(divide_up(rows, slab_rows));
}

PartialSums::PartialSums(const Backend& backend, const Tensor& sums)
    : sums_(sums.data<float>()),
      kinds_(as_int(sums.shape()[0])),
      slabs_(as_int(sums.shape()[1])),
      columns_(as_int(sums.shape()[2])),
      tiles_(as_int(divide_up(columns_, tile_columns))),
      access_(access_of(backend)) {}

void finish_column_sums(CudaBackend& backend, const Tensor& partial_sums, const Destination& first,
                        const Destination& second, const Destination& third) {
  const PartialSums sums(backend, partial_sums);
  run(sum_columns, sums.threads(), backend.compute_stream(), sums, target_of(first),
      target_of(second), target_of(third));
}

}  // namespace ringtrain::cuda
