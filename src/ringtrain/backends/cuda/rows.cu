// Two ops of decoding: gathering rows, and finding each row's best class.
//
// In both, a group of threads takes a row, and its members take the row's chunks in turn. To find
// the best class, each member keeps the first of its own largest logits. The group then finds the
// largest of those, and the first class that has it.

#include <climits>

#include "ringtrain/backends/cuda/cuda_backend.h"
#include "ringtrain/backends/cuda/groups.cuh"

namespace ringtrain::cuda {
namespace {

template <class T>
RINGTRAIN_KERNEL copy_rows(const T* first, int64_t first_rows, const T* second,
                           const int32_t* indices, T* output, int64_t rows, int width,
                           Groups groups, Access access) {
  const int64_t row = groups.index();
  if (row >= rows) return;
  const int64_t index = indices[row];
  const T* from =
      index < first_rows ? first + index * width : second + (index - first_rows) * width;
  groups.for_each_chunk<chunk_size<T>>(access, width, [&](const auto& chunk) {
    chunk.store(output + row * width, chunk.load(from));
  });
}

template <class T>
RINGTRAIN_KERNEL find_best(const T* logits, int64_t rows, int64_t columns, int classes,
                           int32_t* output, Groups groups, Access access) {
  constexpr int size = chunk_size<T>;
  const int64_t row = groups.index();
  float own = -INFINITY;
  int own_class = INT_MAX;
  groups.for_each_chunk<size>(access, row < rows ? classes : 0, [&](const Chunk<size>& chunk) {
    const auto values = chunk.load(logits + row * columns);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if (!chunk.has(i) || !(values[i] > own)) continue;
      own = values[i];
      own_class = chunk.column(i);
    }
  });
  const float largest = groups.reduce(own, Largest{});
  const int best = groups.reduce(own == largest ? own_class : INT_MAX, Smallest{});
  // No class is found if every logit is -inf or NaN.
  if (row < rows && groups.member() == 0) output[row] = best < classes ? best : 0;
}

void gather_rows(CudaBackend& gpu, const GatherRows& op) {
  const int64_t rows = op.output.rows();
  const int width = as_int(op.output.columns());
  with_compute_type(op.output, [&]<class T>(T) {
    const Groups groups(divide_up(width, chunk_size<T>));
    run(copy_rows<T>, groups.one_per(rows), gpu.compute_stream(), elements_of<T>(op.first),
        op.first.rows(), elements_of<T>(op.second), op.indices.data<int32_t>(),
        elements_of<T>(op.output), rows, width, groups, access_of(gpu));
  });
}

void best_classes(CudaBackend& gpu, const BestClasses& op) {
  constexpr int thread_chunks = 4;
  const int64_t rows = op.logits.rows();
  with_compute_type(op.logits, [&]<class T>(T) {
    const Groups groups(divide_up(op.classes, thread_chunks * chunk_size<T>));
    run(find_best<T>, groups.one_per(rows), gpu.compute_stream(), elements_of<T>(op.logits), rows,
        op.logits.columns(), as_int(op.classes), op.output.data<int32_t>(), groups, access_of(gpu));
  });
}

}  // namespace

void add_row_kernels(Kernels& kernels) { kernels.add(gather_rows, best_classes); }

}  // namespace ringtrain::cuda
