#pragma once

#include <cuda_bf16.h>

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ringtrain/backends/cuda/blocking_call.h"
#include "ringtrain/backends/cuda/check.h"
#include "ringtrain/backends/cuda/launch.h"
#include "ringtrain/backends/cuda/ops.h"
#include "ringtrain/core/error.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/device/dropout_mask.h"

/// What our kernels share. Each gives one thread, one group of threads or one block to an item,
/// with adjacent threads on adjacent addresses. Sums have a fixed order and use no atomics, so they
/// repeat exactly.
namespace ringtrain::cuda {

inline constexpr int warp_threads = 32;
inline constexpr int block_threads = 256;
inline constexpr int block_warps = block_threads / warp_threads;

#define RINGTRAIN_KERNEL __global__ __launch_bounds__(block_threads) void
/// For a kernel with many registers. Without the second bound, the compiler may spill a few of them
/// to fit one more block on an SM.
#define RINGTRAIN_LARGE_KERNEL __global__ __launch_bounds__(block_threads, 1) void

/// How many threads a launch needs. The last block may have some to spare.
struct Threads {
  int64_t count;
};

inline Threads thread_per(int64_t items) { return {items}; }
inline Threads warp_per(int64_t items) { return {items * warp_threads}; }
inline Threads block_per(int64_t items) { return {items * block_threads}; }

template <class Kernel, class... Arguments>
void run(Kernel kernel, Threads threads, cudaStream_t stream, Arguments... arguments) {
  if (threads.count == 0) return;
  const auto blocks = static_cast<unsigned>(as_int(divide_up(threads.count, block_threads)));
  const BlockingCall blocking;
  launch(kernel, dim3(blocks), dim3(block_threads), 0, stream, arguments...);
}

__device__ inline int64_t block_index() { return blockIdx.x; }
__device__ inline int thread_in_block() { return static_cast<int>(threadIdx.x); }
__device__ inline int64_t thread_index() { return block_index() * block_threads + threadIdx.x; }
__device__ inline int64_t warp_index() { return thread_index() / warp_threads; }
__device__ inline int lane() { return thread_in_block() % warp_threads; }

struct Sum {
  template <class Value>
  __device__ Value operator()(Value left, Value right) const {
    return left + right;
  }
};

struct Largest {
  __device__ float operator()(float left, float right) const { return fmaxf(left, right); }
};

struct Exponential {
  __host__ __device__ float operator()(float x) const { return expf(x); }
};

struct Smallest {
  __device__ int operator()(int left, int right) const { return left < right ? left : right; }
};

/// Every lane of the warp must call it, and every lane gets the result.
template <class Value, class Combine>
__device__ Value across_warp(Value value, Combine combine) {
  for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(0xFFFFFFFF, value, distance));
  }
  return value;
}

/// Every thread of the block must call it, and every thread gets the result.
template <class Value, class Combine>
__device__ Value across_block(Value value, Combine combine) {
  __shared__ Value of_warp[block_warps];
  value = across_warp(value, combine);
  if (lane() == 0) of_warp[thread_in_block() / warp_threads] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < block_warps; ++warp) value = combine(value, of_warp[warp]);
  __syncthreads();  // The next call writes the same array.
  return value;
}

template <class Element>
__device__ float widen(Element value) {
  return static_cast<float>(value);
}

/// std::min, which device code cannot call.
template <class Value>
__device__ Value smaller(Value left, Value right) {
  return left < right ? left : right;
}

/// Unlike fmaxf, this ReLU lets a NaN through, so that it is seen.
__device__ inline float activate(float value, bool relu) { return relu && value < 0 ? 0 : value; }

/// What a Destination does: it reads the old value only if it adds to it.
template <class Element>
__device__ void deliver(Element& destination, float value, bool add) {
  destination = static_cast<Element>(add ? widen(destination) + value : value);
}

/// A Dropout, as a kernel's argument.
struct Masks {
  float rate;
  uint32_t site;
  const int64_t* row_keys;

  __device__ RowMask of_row(int64_t row) const { return {rate, site, row_keys, row}; }
};

inline Masks masks_of(const Dropout& dropout) {
  return {dropout.rate, dropout.site, dropout.row_keys.data<int64_t>()};
}

/// Tensor::data(), which also knows CUDA's bf16 type.
template <class Element>
Element* elements_of(const Tensor& tensor) {
  if constexpr (std::is_same_v<Element, __nv_bfloat16>) {
    return reinterpret_cast<Element*>(tensor.data<BFloat16>());
  } else {
    return tensor.data<Element>();
  }
}

/// Calls `body` with a zero of the type that kernels use for the tensor's elements.
template <class Body>
void with_compute_type(const Tensor& tensor, Body body) {
  if (tensor.dtype() == DType::bf16) return body(__nv_bfloat16{});
  require(tensor.dtype() == DType::fp32, "cannot compute in ", name_of(tensor.dtype()));
  body(float{});
}

}  // namespace ringtrain::cuda
