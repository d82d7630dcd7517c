// The ops that treat each element on its own. Each thread takes one chunk, which is 16 bytes of the
// narrower type.

#include "ringtrain/backends/cuda/chunks.cuh"
#include "ringtrain/backends/cuda/cuda_backend.h"
#include "ringtrain/device/activations.h"

namespace ringtrain::cuda {
namespace {

void fill_zero(CudaBackend& gpu, const FillZero& op) {
  if (op.output.bytes() == 0) return;
  const BlockingCall blocking;
  check(cudaMemsetAsync(op.output.raw(), 0, op.output.bytes(), gpu.compute_stream()),
        "cudaMemsetAsync");
}

template <class From, class To>
constexpr int convert_size = sizeof(From) < sizeof(To) ? chunk_size<From> : chunk_size<To>;

template <class From, class To>
RINGTRAIN_KERNEL convert_elements(const From* from, float scale, To* to, bool add, int64_t count,
                                  Access access) {
  constexpr int size = convert_size<From, To>;
  const Chunk<size, int64_t> chunk(access, thread_index() * size, count);
  if (!chunk.has(0)) return;
  const auto given = chunk.load(from);
  float values[size];
#pragma unroll
  for (int i = 0; i < size; ++i) values[i] = given[i] * scale;
  chunk.deliver(to, values, add);
}

template <class From>
void convert_from(CudaBackend& backend, const From* from, float scale, const Destination& to) {
  with_compute_type(to.tensor, [&]<class To>(To) {
    const int64_t count = to.tensor.elements();
    run(convert_elements<From, To>, thread_per(divide_up(count, convert_size<From, To>)),
        backend.compute_stream(), from, scale, elements_of<To>(to.tensor), to.add, count,
        access_of(backend));
  });
}

void convert(CudaBackend& gpu, const Convert& op) {
  if (op.input.dtype() == DType::uint8) {
    return convert_from(gpu, op.input.data<uint8_t>(), op.scale, op.output);
  }
  with_compute_type(op.input, [&]<class From>(From) {
    convert_from(gpu, elements_of<From>(op.input), op.scale, op.output);
  });
}

template <class T>
RINGTRAIN_KERNEL combine_elements(bool multiply, const T* left, const T* right, T* output, bool add,
                                  int64_t count, Access access) {
  constexpr int size = chunk_size<T>;
  const Chunk<size, int64_t> chunk(access, thread_index() * size, count);
  if (!chunk.has(0)) return;
  const auto one = chunk.load(left);
  const auto other = chunk.load(right);
  float values[size];
#pragma unroll
  for (int i = 0; i < size; ++i) values[i] = multiply ? one[i] * other[i] : one[i] + other[i];
  chunk.deliver(output, values, add);
}

template <class Operands>
void binary(CudaBackend& gpu, const Operands& op) {
  const int64_t count = op.left.elements();
  with_compute_type(op.left, [&]<class T>(T) {
    run(combine_elements<T>, thread_per(divide_up(count, chunk_size<T>)), gpu.compute_stream(),
        std::is_same_v<Operands, Multiply>, elements_of<T>(op.left), elements_of<T>(op.right),
        elements_of<T>(op.output.tensor), op.output.add, count, access_of(gpu));
  });
}

// With `given`, the output's gradient, it computes the input's gradient instead of the output.
template <class T>
RINGTRAIN_KERNEL activate_rows(const T* input, const T* given, Activation activation, Masks masks,
                               T* result, bool add, ChunkGrid grid, Access access) {
  constexpr int size = chunk_size<T>;
  const int64_t row = grid.row();
  if (row >= grid.rows) return;
  const Chunk<size> chunk = grid.chunk<size>(access);
  const int64_t start = row * grid.columns;
  const auto inputs = input != nullptr ? chunk.load(input + start) : Pack<T, size>{};
  const auto gradients = given != nullptr ? chunk.load(given + start) : Pack<T, size>{};
  const RowMask mask = masks.of_row(row);
  float values[size];
#pragma unroll
  for (int i = 0; i < size; ++i) {
    const activations::Point point = activations::evaluate(activation, inputs[i], Exponential{});
    values[i] =
        (given != nullptr ? gradients[i] * point.slope : point.value) * mask(chunk.column(i));
  }
  chunk.deliver(result + start, values, add);
}

void launch_activation(CudaBackend& gpu, const Activate& op, const Tensor& given,
                       const Destination& to) {
  with_compute_type(to.tensor, [&]<class T>(T) {
    const ChunkGrid grid(to.tensor.rows(), to.tensor.columns(), chunk_size<T>);
    run(activate_rows<T>, grid.threads(), gpu.compute_stream(), elements_of<T>(op.input),
        elements_of<T>(given), op.activation, masks_of(op.dropout), elements_of<T>(to.tensor),
        to.add, grid, access_of(gpu));
  });
}

void activate_forward(CudaBackend& gpu, const Activate& op) {
  launch_activation(gpu, op, {}, {op.output});
}

void activate_backward(CudaBackend& gpu, const ActivateBackward& op) {
  launch_activation(gpu, op.forward, op.output_gradient, op.input_gradient);
}

template <class T>
RINGTRAIN_KERNEL copy_row_parts(const T* input, int64_t input_width, T* output,
                                int64_t output_width, bool add, ChunkGrid grid, Access access) {
  constexpr int size = chunk_size<T>;
  const int64_t row = grid.row();
  if (row >= grid.rows) return;
  const Chunk<size> chunk = grid.chunk<size>(access);
  const auto given = chunk.load(input + row * input_width);
  float values[size];
#pragma unroll
  for (int i = 0; i < size; ++i) values[i] = given[i];
  chunk.deliver(output + row * output_width, values, add);
}

void copy_columns(CudaBackend& gpu, const CopyColumns& op) {
  const Tensor& output = op.output.tensor;
  if (output.rows() == 0) return;
  with_compute_type(output, [&]<class T>(T) {
    const ChunkGrid grid(output.rows(), op.count, chunk_size<T>);
    run(copy_row_parts<T>, grid.threads(), gpu.compute_stream(),
        elements_of<T>(op.input) + op.input_column, op.input.columns(),
        elements_of<T>(output) + op.output_column, output.columns(), op.output.add, grid,
        access_of(gpu));
  });
}

}  // namespace

void add_elementwise_kernels(Kernels& kernels) {
  kernels.add(fill_zero, convert, binary<Add>, binary<Multiply>, activate_forward,
              activate_backward, copy_columns);
}

}  // namespace ringtrain::cuda
