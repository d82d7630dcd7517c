#pragma once

#include <cublas_v2.h>

#include "ringtrain/backends/cuda/owned.h"
#include "ringtrain/device/operands.h"

namespace ringtrain::cuda {

/// One operand of a GEMM.
struct Factor {
  const Tensor& tensor;
  bool transposed = false;
};

inline Factor plain(const Tensor& tensor) { return {tensor, false}; }
inline Factor transposed(const Tensor& tensor) { return {tensor, true}; }

/// GEMMs of row-major matrices through cuBLAS, summed in fp32. The factors are of one type; the
/// result is of that type or fp32.
class Blas {
 public:
  Blas(cudaStream_t stream, Tensor workspace, bool allow_tf32);

  void multiply(Factor left, Factor right, const Destination& to) const;
  /// Each tensor is [count, rows, columns], and none is empty.
  void multiply_each(Factor left, Factor right, const Tensor& to) const;

 private:
  cublasComputeType_t compute_type(DType factors) const;

  cudaStream_t stream_;
  Tensor workspace_;
  bool allow_tf32_;
  Owned<cublasHandle_t, cublasDestroy> handle_;
};

}  // namespace ringtrain::cuda
