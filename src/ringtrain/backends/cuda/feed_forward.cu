// The activations between the two GEMMs of a feed-forward block, forward and backward.
//
// Each kernel reads and writes every element once, and a thread takes one chunk of a row. For
// SwiGLU, it takes the same chunk of the gate and of `up`. The backward kernel of the bias and its
// activation works on slabs (see column_sums.cuh), so that it also adds up the bias's gradient.

#include "ringtrain/backends/cuda/column_sums.cuh"
#include "ringtrain/backends/cuda/cuda_backend.h"
#include "ringtrain/device/activations.h"

namespace ringtrain::cuda {
namespace {

template <class T>
RINGTRAIN_KERNEL add_bias_and_activate(const T* input, const float* bias, Activation activation,
                                       T* output, ChunkGrid grid, Access access) {
  constexpr int size = chunk_size<T>;
  const int64_t row = grid.row();
  if (row >= grid.rows) return;
  const Chunk<size> chunk = grid.chunk<size>(access);
  const auto inputs = chunk.load(input + row * grid.columns);
  const auto biases = chunk.load(bias);
  float values[size];
#pragma unroll
  for (int i = 0; i < size; ++i) {
    values[i] = activations::evaluate(activation, inputs[i] + biases[i], Exponential{}).value;
  }
  chunk.store(output + row * grid.columns, values);
}

template <class T>
RINGTRAIN_KERNEL differentiate_bias_and_activation(const T* input, const float* bias,
                                                   Activation activation, T* gradient,
                                                   float* partial_sums, Slabs slabs,
                                                   Access access) {
  constexpr int size = chunk_size<T>;
  const Chunk<size> chunk = slabs.chunk<size>(access);
  const auto biases = chunk.load(bias);
  float sums[size] = {};
  slabs.for_each_row([&](int64_t row) {
    const auto inputs = chunk.load(input + row * slabs.columns);
    const auto given = chunk.load(gradient + row * slabs.columns);
    float values[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      values[i] =
          given[i] * activations::evaluate(activation, inputs[i] + biases[i], Exponential{}).slope;
      sums[i] += values[i];
    }
    chunk.store(gradient + row * slabs.columns, values);
  });
  slabs.store_sums<size>(sums, partial_sums);
}

template <class T>
RINGTRAIN_KERNEL gate_rows(const T* input, T* output, ChunkGrid grid, Access access) {
  constexpr int size = chunk_size<T>;
  const int64_t row = grid.row();
  if (row >= grid.rows) return;
  const Chunk<size> chunk = grid.chunk<size>(access);
  const int64_t start = row * grid.columns;
  const auto gate = chunk.load(input + 2 * start);
  const auto up = chunk.load(input + 2 * start + grid.columns);
  float values[size];
#pragma unroll
  for (int i = 0; i < size; ++i) {
    values[i] = activations::evaluate(Activation::silu, gate[i], Exponential{}).value * up[i];
  }
  chunk.store(output + start, values);
}

template <class T>
RINGTRAIN_KERNEL differentiate_gates(const T* input, const T* output_gradient, T* input_gradient,
                                     bool add, ChunkGrid grid, Access access) {
  constexpr int size = chunk_size<T>;
  const int64_t row = grid.row();
  if (row >= grid.rows) return;
  const Chunk<size> chunk = grid.chunk<size>(access);
  const int64_t start = row * grid.columns;
  const auto gate = chunk.load(input + 2 * start);
  const auto up = chunk.load(input + 2 * start + grid.columns);
  const auto given = chunk.load(output_gradient + start);
  float for_gate[size];
  float for_up[size];
#pragma unroll
  for (int i = 0; i < size; ++i) {
    const auto point = activations::evaluate(Activation::silu, gate[i], Exponential{});
    for_gate[i] = given[i] * up[i] * point.slope;
    for_up[i] = given[i] * point.value;
  }
  chunk.deliver(input_gradient + 2 * start, for_gate, add);
  chunk.deliver(input_gradient + 2 * start + grid.columns, for_up, add);
}

void bias_activate(CudaBackend& gpu, const BiasActivate& op) {
  with_compute_type(op.input, [&]<class T>(T) {
    const ChunkGrid grid(op.input.rows(), op.input.columns(), chunk_size<T>);
    run(add_bias_and_activate<T>, grid.threads(), gpu.compute_stream(), elements_of<T>(op.input),
        op.bias.data<float>(), op.activation, elements_of<T>(op.output), grid, access_of(gpu));
  });
}

void bias_activate_backward(CudaBackend& gpu, const BiasActivateBackward& backward) {
  const BiasActivate& op = backward.forward;
  with_compute_type(op.input, [&]<class T>(T) {
    const Slabs slabs(op.input.rows(), op.input.columns(), chunk_size<T>);
    const Tensor partial_sums = gpu.allocate(DType::fp32, slabs.sums_shape());
    run(differentiate_bias_and_activation<T>, slabs.threads(), gpu.compute_stream(),
        elements_of<T>(op.input), op.bias.data<float>(), op.activation,
        elements_of<T>(backward.gradient), partial_sums.data<float>(), slabs, access_of(gpu));
    finish_column_sums(gpu, partial_sums, backward.bias_gradient);
  });
}

void swiglu(CudaBackend& gpu, const SwiGlu& op) {
  with_compute_type(op.input, [&]<class T>(T) {
    const ChunkGrid grid(op.output.rows(), op.output.columns(), chunk_size<T>);
    run(gate_rows<T>, grid.threads(), gpu.compute_stream(), elements_of<T>(op.input),
        elements_of<T>(op.output), grid, access_of(gpu));
  });
}

void swiglu_backward(CudaBackend& gpu, const SwiGluBackward& backward) {
  const Tensor& given = backward.output_gradient;
  with_compute_type(given, [&]<class T>(T) {
    const ChunkGrid grid(given.rows(), given.columns(), chunk_size<T>);
    run(differentiate_gates<T>, grid.threads(), gpu.compute_stream(),
        elements_of<T>(backward.forward.input), elements_of<T>(given),
        elements_of<T>(backward.input_gradient.tensor), backward.input_gradient.add, grid,
        access_of(gpu));
  });
}

}  // namespace

void add_feed_forward_kernels(Kernels& kernels) {
  kernels.add(bias_activate, bias_activate_backward, swiglu, swiglu_backward);
}

}  // namespace ringtrain::cuda
