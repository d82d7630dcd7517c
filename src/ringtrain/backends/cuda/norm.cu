// Layer, RMS and group norm.
//
// The elements that share a mean and a variance form a set: a row in a layer norm, and some
// channels of all pixels of one image in a group norm. A group of threads takes a set, and reads it
// once for each statistic and once more to write the result. All but the first read come from the
// cache.
//
// The gradients of the gain and the bias are column sums (see column_sums.cuh) of a matrix that has
// a row for each place of each sample.

#include "ringtrain/backends/cuda/column_sums.cuh"
#include "ringtrain/backends/cuda/cuda_backend.h"
#include "ringtrain/backends/cuda/moments.cuh"

namespace ringtrain::cuda {
namespace {

// How the elements that share one row of the moments lie in the tensor.
struct Sets {
  Sets(const Norm& op, int size)
      : count(op.moments.rows()),
        per_sample(as_int(op.groups)),
        places(as_int(op.places())),
        channels(as_int(op.channels())),
        width(channels / per_sample),
        place_chunks(as_int(divide_up(width, size))),
        centered(op.centered),
        groups(divide_up(as_int(int64_t{places} * place_chunks), 2)) {}

  Threads threads() const { return groups.one_per(count); }

  // Calls body(offset of the place, chunk of its channels) for the calling thread's part of its
  // set.
  template <int size, class Body>
  __device__ void for_each_chunk(Access access, Body body) const {
    if (groups.index() >= count) return;
    const int64_t sample = groups.index() / per_sample;
    const int first = static_cast<int>(groups.index() % per_sample) * width;
#pragma unroll 1
    for (int at = groups.member(); at < places * place_chunks; at += groups.threads()) {
      body((sample * places + at / place_chunks) * channels,
           Chunk<size>(access, first + at % place_chunks * size, first + width));
    }
  }

  // Every thread of the block must call it, even one that has no set.
  __device__ float mean_of(float part) const {
    return groups.reduce(part, Sum{}) / (static_cast<float>(places) * static_cast<float>(width));
  }

  int64_t count;
  int per_sample;
  int places;
  int channels;
  int width;
  int place_chunks;
  bool centered;
  Groups groups;
};

template <class T>
RINGTRAIN_KERNEL normalize_sets(const T* input, const float* gain, const float* bias, float epsilon,
                                Moments* saved, T* output, Sets sets, Access access) {
  constexpr int size = chunk_size<T>;
  const auto mean_over_set = [&](auto term) {
    float total = 0;
    sets.for_each_chunk<size>(access, [&](int64_t start, const Chunk<size>& chunk) {
      const auto values = chunk.load(input + start);
#pragma unroll
      for (int i = 0; i < size; ++i) total += chunk.has(i) ? term(values[i]) : 0;
    });
    return sets.mean_of(total);
  };
  const float mean = sets.centered ? mean_over_set([](float x) { return x; }) : 0;
  const float variance = mean_over_set([=](float x) { return (x - mean) * (x - mean); });
  const Moments moments{mean, 1 / sqrtf(variance + epsilon)};
  if (sets.groups.index() < sets.count && sets.groups.member() == 0)
    saved[sets.groups.index()] = moments;

  sets.for_each_chunk<size>(access, [&](int64_t start, const Chunk<size>& chunk) {
    const auto given = chunk.load(input + start);
    const auto gains = chunk.load(gain);
    const auto biases = chunk.load_if(bias != nullptr, bias);
    float values[size];
#pragma unroll
    for (int i = 0; i < size; ++i) values[i] = moments.normalize(given[i]) * gains[i] + biases[i];
    chunk.store(output + start, values);
  });
}

// With d = output gradient * gain, and n the normalized input, the input's gradient is
//   scale * (d - mean(d) - n * mean(d * n)).
template <class T>
RINGTRAIN_KERNEL differentiate_sets(const T* input, const T* output_gradient, const float* gain,
                                    const Moments* saved, T* input_gradient, bool add, Sets sets,
                                    Access access) {
  constexpr int size = chunk_size<T>;
  const Moments moments = sets.groups.index() < sets.count ? saved[sets.groups.index()] : Moments{};
  float direct[size];
  float normal[size];
  const auto load = [&](int64_t start, const Chunk<size>& chunk) {
    const auto values = chunk.load(input + start);
    const auto given = chunk.load(output_gradient + start);
    const auto gains = chunk.load(gain);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      direct[i] = given[i] * gains[i];
      normal[i] = moments.normalize(values[i]);
    }
  };

  float through_mean = 0;
  float through_variance = 0;
  sets.for_each_chunk<size>(access, [&](int64_t start, const Chunk<size>& chunk) {
    load(start, chunk);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      through_mean += direct[i];
      through_variance += direct[i] * normal[i];
    }
  });
  through_mean = sets.centered ? sets.mean_of(through_mean) : 0;
  through_variance = sets.mean_of(through_variance);

  sets.for_each_chunk<size>(access, [&](int64_t start, const Chunk<size>& chunk) {
    load(start, chunk);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      direct[i] = moments.scale * (direct[i] - through_mean - normal[i] * through_variance);
    }
    chunk.deliver(input_gradient + start, direct, add);
  });
}

template <class T>
RINGTRAIN_LARGE_KERNEL sum_norm_parameters(const T* input, const T* output_gradient,
                                           const Moments* saved, float* partial_sums, bool has_bias,
                                           Sets sets, Slabs slabs, Access access) {
  constexpr int size = chunk_size<T>;
  const Chunk<size> chunk = slabs.chunk<size>(access);
  int set_in_sample[size];
#pragma unroll
  for (int i = 0; i < size; ++i) set_in_sample[i] = chunk.has(i) ? chunk.column(i) / sets.width : 0;
  float for_gain[size] = {};
  float for_bias[size] = {};
  slabs.for_each_row([&](int64_t row) {
    const Moments* moments = saved + row / sets.places * sets.per_sample;
    const auto values = chunk.load(input + row * slabs.columns);
    const auto given = chunk.load(output_gradient + row * slabs.columns);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      for_gain[i] += given[i] * moments[set_in_sample[i]].normalize(values[i]);
      for_bias[i] += given[i];
    }
  });
  slabs.store_sums<size>(for_gain, partial_sums, 0);
  if (has_bias) slabs.store_sums<size>(for_bias, partial_sums, 1);
}

void norm(CudaBackend& gpu, const Norm& op) {
  with_compute_type(op.input, [&]<class T>(T) {
    const Sets sets(op, chunk_size<T>);
    run(normalize_sets<T>, sets.threads(), gpu.compute_stream(), elements_of<T>(op.input),
        op.gain.data<float>(), op.bias.data<float>(), op.epsilon, moments_in(op.moments),
        elements_of<T>(op.output), sets, access_of(gpu));
  });
}

void norm_backward(CudaBackend& gpu, const NormBackward& backward) {
  const Norm& op = backward.forward;
  const Destination& to = backward.input_gradient;
  const bool has_bias = static_cast<bool>(op.bias);
  with_compute_type(op.input, [&]<class T>(T) {
    const Sets sets(op, chunk_size<T>);
    const T* input = elements_of<T>(op.input);
    const T* given = elements_of<T>(backward.output_gradient);
    if (to.tensor) {
      run(differentiate_sets<T>, sets.threads(), gpu.compute_stream(), input, given,
          op.gain.data<float>(), moments_in(op.moments), elements_of<T>(to.tensor), to.add, sets,
          access_of(gpu));
    }
    const Slabs slabs(op.input.rows() * op.places(), op.channels(), chunk_size<T>);
    const Tensor partial_sums = gpu.allocate(DType::fp32, slabs.sums_shape(has_bias ? 2 : 1));
    run(sum_norm_parameters<T>, slabs.threads(), gpu.compute_stream(), input, given,
        moments_in(op.moments), partial_sums.data<float>(), has_bias, sets, slabs, access_of(gpu));
    finish_column_sums(gpu, partial_sums, backward.gain_gradient, backward.bias_gradient);
  });
}

}  // namespace

void add_norm_kernels(Kernels& kernels) { kernels.add(norm, norm_backward); }

}  // namespace ringtrain::cuda
