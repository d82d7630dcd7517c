// The bias, ReLU and dropout that follow a GEMM or a convolution, forward and backward.
//
// A block takes one tile of one slab of the output (see column_sums.cuh). A thread keeps the same
// chunk of columns for all of its rows, so it reads the bias only once. In the backward pass, it
// masks the gradient in place and adds up its columns for the bias's gradient at the same time.

#include "ringtrain/backends/cuda/column_sums.cuh"
#include "ringtrain/backends/cuda/layer.h"

namespace ringtrain::cuda {
namespace {

template <class T>
RINGTRAIN_KERNEL finish_rows(T* output, const float* bias, bool relu, Masks masks, Slabs slabs,
                             Access access) {
  constexpr int size = chunk_size<T>;
  const Chunk<size> chunk = slabs.chunk<size>(access);
  if (!chunk.has(0)) return;
  const auto biases = chunk.load_if(bias != nullptr, bias);
  slabs.for_each_row([&](int64_t row) {
    const auto given = chunk.load(output + row * slabs.columns);
    const RowMask mask = masks.of_row(row);
    float values[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      values[i] = activate(given[i] + biases[i], relu) * mask(chunk.column(i));
    }
    chunk.store(output + row * slabs.columns, values);
  });
}

// `output` is null without an activation, and `partial_sums` is null without a bias.
template <class T>
RINGTRAIN_KERNEL mask_and_sum_slabs(T* gradient, const T* output, float kept_scale,
                                    float* partial_sums, Slabs slabs, Access access) {
  constexpr int size = chunk_size<T>;
  const Chunk<size> chunk = slabs.chunk<size>(access);
  float sums[size] = {};
  slabs.for_each_row([&](int64_t row) {
    const int64_t start = row * slabs.columns;
    const auto given = chunk.load(gradient + start);
    if (output == nullptr) {
#pragma unroll
      for (int i = 0; i < size; ++i) sums[i] += given[i];
      return;
    }
    const auto outputs = chunk.load(output + start);
    float values[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      values[i] = outputs[i] > 0 ? given[i] * kept_scale : 0;
      sums[i] += values[i];
    }
    chunk.store(gradient + start, values);
  });
  if (partial_sums != nullptr) slabs.store_sums<size>(sums, partial_sums);
}

}  // namespace

void finish_layer(CudaBackend& backend, const LayerEnding& ending) {
  const bool relu = ending.activation == Activation::relu;
  if (!relu && !ending.bias) return;
  with_compute_type(ending.output, [&]<class T>(T) {
    const Slabs slabs(ending.output.elements() / ending.features, ending.features, chunk_size<T>);
    run(finish_rows<T>, slabs.threads(), backend.compute_stream(), elements_of<T>(ending.output),
        ending.bias.data<float>(), relu, masks_of(ending.dropout), slabs, access_of(backend));
  });
}

void finish_layer_backward(CudaBackend& backend, const LayerEnding& ending,
                           const LayerGradients& gradients) {
  const bool relu = ending.activation == Activation::relu;
  if (!relu && !gradients.bias.tensor) return;
  const int64_t rows = gradients.output.elements() / ending.features;
  with_compute_type(gradients.output, [&]<class T>(T) {
    const Slabs slabs(rows, ending.features, chunk_size<T>);
    const Tensor partial_sums =
        gradients.bias.tensor ? backend.allocate(DType::fp32, slabs.sums_shape()) : Tensor();
    run(mask_and_sum_slabs<T>, slabs.threads(), backend.compute_stream(),
        elements_of<T>(gradients.output), relu ? elements_of<T>(ending.output) : nullptr,
        1 / (1 - ending.dropout.rate), partial_sums.data<float>(), slabs, access_of(backend));
    if (partial_sums) finish_column_sums(backend, partial_sums, gradients.bias);
  });
}

}  // namespace ringtrain::cuda
