#pragma once

#include <memory>
#include <string>

#include "ringtrain/backends/cpu/gemm.h"

namespace ringtrain::cpu {

enum class Bf16Support : uint8_t {
  none,
  emulated,  ///< With AVX-512's integer instructions, at a fraction of fp32's speed
  native,
};

/// All that we use of oneDNN. Primitives are compiled on first use and kept; their working memory
/// comes from the backend's allocator.
class Primitives {
 public:
  explicit Primitives(const Resources& resources);
  ~Primitives();

  static std::string version();
  Bf16Support bf16_support() const;

  /// Leaves out the dropout.
  void multiply(const Gemm& gemm);
  void convolve(const Convolution& op);
  /// These two overwrite their result, and take the gradient from before the activation.
  void convolve_backward_to_input(const Convolution& op, const Tensor& gradient,
                                  const Tensor& result);
  void convolve_backward_to_weight(const Convolution& op, const Tensor& gradient,
                                   const Tensor& result);

 private:
  class Library;
  std::unique_ptr<Library> library_;
};

}  // namespace ringtrain::cpu
