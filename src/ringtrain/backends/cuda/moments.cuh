#pragma once

#include "ringtrain/backends/cuda/kernels.cuh"

namespace ringtrain::cuda {

/// One row of a norm's `moments`.
struct Moments {
  float mean;
  float scale;

  __device__ float normalize(float value) const { return (value - mean) * scale; }
};

inline Moments* moments_in(const Tensor& moments) {
  return reinterpret_cast<Moments*>(moments.data<float>());
}

}  // namespace ringtrain::cuda
