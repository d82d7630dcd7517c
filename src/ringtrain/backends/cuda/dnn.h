#pragma once

#include <cudnn.h>

#include <map>
#include <optional>
#include <vector>

#include "ringtrain/backends/cuda/ops.h"
#include "ringtrain/backends/cuda/owned.h"

namespace ringtrain::cuda {

/// Convolution through cuDNN, with deterministic algorithms. No operand is empty.
/// Operands that cuDNN cannot take as they are, for their type or alignment, go through copies.
class Dnn {
 public:
  /// `backend` provides memory and conversions on `stream`.
  Dnn(Backend& backend, cudaStream_t stream, size_t workspace_limit, bool allow_tf32);

  /// Without the bias and the activation.
  void convolve(const Convolution& op);
  void input_gradient(const Convolution& op, const Tensor& output_gradient, const Destination& to);
  void weight_gradient(const Convolution& op, const Tensor& output_gradient, const Destination& to);

 private:
  struct Plan {
    int algorithm;
    cudnnMathType_t math;
    size_t workspace_bytes;

    bool operator==(const Plan&) const = default;
  };

  struct Choice {
    std::optional<Plan> plan;   ///< Nothing if none is left
    std::vector<Plan> refused;  ///< cuDNN offered these, and then would not run them
  };

  template <class Pass>
  class Problem;

  template <class Pass>
  void run(const Convolution& op, const Tensor& first, const Tensor& second, const Destination& to);
  /// False if cuDNN has no algorithm for `dtype`.
  template <class Pass>
  bool run_in(DType dtype, const Convolution& op, const Tensor& first, const Tensor& second,
              const Destination& to);

  Tensor readable(const Tensor& tensor, DType dtype);
  /// Calls write(destination) with `to`, or with a stand-in that is then moved into `to`. If that
  /// returns false, so does this, and `to` is unchanged.
  template <class Write>
  bool write_as(DType dtype, const Destination& to, Write write);

  Backend& backend_;
  size_t workspace_limit_;
  bool allow_tf32_;
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  /// By pass, types and sizes. Asking cuDNN takes longer than a small convolution.
  std::map<std::vector<int64_t>, Choice> choices_;
};

}  // namespace ringtrain::cuda
