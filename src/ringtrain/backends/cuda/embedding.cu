// The embedding, forward and backward.
//
// In the forward pass, a group of threads takes a row, and its members take the chunks in turn.
//
// The backward pass adds each row's gradient to its id's row of the table, without atomics. It
// first sorts the rows by id, so that the rows of one id form a run. It then cuts the sorted rows
// into segments of 16, whatever their ids, and gives a group of threads to each segment. The group
// adds up each run in its segment. If the run ends there, the group adds the sum to the table. A
// run ends only once, so no two groups write the same row. If the run continues in the next
// segment, its sum becomes the segment's carry.
//
// The carries are again rows that are sorted by id, and there are 16 times fewer of them. So the
// same kernel runs on them, until none is left. That takes four launches for 65,536 rows, even if
// all rows have the same id.

#include "ringtrain/backends/cuda/cuda_backend.h"
#include "ringtrain/backends/cuda/groups.cuh"
#include "ringtrain/backends/cuda/sort_rows.h"

namespace ringtrain::cuda {
namespace {

constexpr int size = chunk_size<float>;
constexpr int segment_rows = 16;
constexpr int batch_rows = 4;  // A thread starts the loads of this many rows together.
constexpr int32_t no_id = -1;  // Of a segment that has no carry

template <class T>
RINGTRAIN_KERNEL look_up(const int32_t* ids, const int32_t* positions, const T* table,
                         const float* timing, float scale, Masks masks, float* output, int64_t rows,
                         int width, Groups groups, Access access) {
  const int64_t row = groups.index();
  if (row >= rows) return;
  const RowMask mask = masks.of_row(row);
  table += int64_t{ids[row]} * width;
  if (timing != nullptr) timing += int64_t{positions[row]} * width;
  groups.for_each_chunk<size>(access, width, [&](const Chunk<size>& chunk) {
    const auto of_id = chunk.load(table);
    const auto of_position = chunk.load_if(timing != nullptr, timing);
    float values[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      values[i] = (of_id[i] * scale + of_position[i]) * mask(chunk.column(i));
    }
    chunk.store(output + row * width, values);
  });
}

// Rows that are to be added to the table: first the output's gradient, and later the carries.
struct SortedRows {
  RowOfId* order;
  float* values;
  int64_t count;
  Masks masks;

  __device__ RowOfId operator[](int64_t at) const {
    return at < count ? order[at] : RowOfId{no_id, 0};
  }
};

struct Table {
  float* gradient;
  int width;
  float scale;
};

// Adds one chunk of a batch of rows to `sums`, and moves the sums to the table where a run ends.
__device__ void add_batch(const SortedRows& rows, int64_t first, const Table& table,
                          const Chunk<size>& chunk, float* sums) {
  const int64_t width = table.width;
  RowOfId entries[batch_rows + 1];
#pragma unroll
  for (int r = 0; r <= batch_rows; ++r) entries[r] = rows[first + r];
  const auto ends_run = [&](int r) {
    return entries[r].id != no_id && entries[r].id != entries[r + 1].id;
  };

  Pack<float, size> given[batch_rows];
  Pack<float, size> earlier[batch_rows];
#pragma unroll
  for (int r = 0; r < batch_rows; ++r) {
    if (entries[r].id != no_id) given[r] = chunk.load(rows.values + entries[r].row * width);
    if (ends_run(r)) earlier[r] = chunk.load(table.gradient + entries[r].id * width);
  }

#pragma unroll
  for (int r = 0; r < batch_rows; ++r) {
    if (entries[r].id == no_id) continue;
    const RowMask mask = rows.masks.of_row(entries[r].row);
#pragma unroll
    for (int i = 0; i < size; ++i) sums[i] += given[r][i] * mask(chunk.column(i));
    if (!ends_run(r)) continue;
    float totals[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      totals[i] = earlier[r][i] + sums[i] * table.scale;
      sums[i] = 0;
    }
    chunk.store(table.gradient + entries[r].id * width, totals);
  }
}

// `carries` has a row for each segment but the last, whose last run always ends.
RINGTRAIN_LARGE_KERNEL add_segments(SortedRows rows, Table table, SortedRows carries, Groups groups,
                                    Access access) {
  const int64_t segment = groups.index();
  if (segment > carries.count) return;
  const int64_t first = segment * segment_rows;
  const int64_t end = first + segment_rows;
  const int32_t last_id = rows[end - 1].id;
  const int32_t carried_id = last_id == rows[end].id ? last_id : no_id;
  if (segment < carries.count && groups.member() == 0) {
    carries.order[segment] = {carried_id, static_cast<int32_t>(segment)};
  }
  groups.for_each_chunk<size>(access, table.width, [&](const Chunk<size>& chunk) {
    float sums[size] = {};
#pragma unroll 1
    for (int64_t at = first; at < smaller(end, rows.count); at += batch_rows) {
      add_batch(rows, at, table, chunk, sums);
    }
    if (carried_id != no_id) chunk.store(carries.values + segment * table.width, sums);
  });
}

void add_sorted_rows(CudaBackend& backend, const SortedRows& rows, const Table& table) {
  if (rows.count == 0) return;
  const int64_t segments = divide_up(rows.count, segment_rows);
  const Tensor order = backend.allocate(DType::int32, {segments - 1, 2});
  const Tensor values = backend.allocate(DType::fp32, {segments - 1, table.width});
  const SortedRows carries{static_cast<RowOfId*>(order.raw()), values.data<float>(), segments - 1,
                           Masks{}};
  const Groups groups(divide_up(table.width, size));
  run(add_segments, groups.one_per(segments), backend.compute_stream(), rows, table, carries,
      groups, access_of(backend));
  add_sorted_rows(backend, carries, table);
}

void embedding(CudaBackend& gpu, const Embedding& op) {
  const int64_t rows = op.ids.elements();
  const int width = as_int(op.table.columns());
  const Groups groups(divide_up(width, 2 * size));
  with_compute_type(op.table, [&]<class T>(T) {
    run(look_up<T>, groups.one_per(rows), gpu.compute_stream(), op.ids.data<int32_t>(),
        op.positions.data<int32_t>(), elements_of<T>(op.table), op.timing.data<float>(), op.scale,
        masks_of(op.dropout), op.output.data<float>(), rows, width, groups, access_of(gpu));
  });
}

void embedding_backward(CudaBackend& gpu, const EmbeddingBackward& backward) {
  const Embedding& op = backward.forward;
  const Tensor& table = backward.table_gradient.tensor;
  if (!backward.table_gradient.add) gpu.fill_zero(table);
  const Tensor order = sort_rows_by_id(gpu, op.ids, table.rows());
  add_sorted_rows(gpu,
                  {static_cast<RowOfId*>(order.raw()), backward.output_gradient.data<float>(),
                   order.rows(), masks_of(op.dropout)},
                  {table.data<float>(), as_int(table.columns()), op.scale});
}

}  // namespace

void add_embedding_kernels(Kernels& kernels) { kernels.add(embedding, embedding_backward); }

}  // namespace ringtrain::cuda
