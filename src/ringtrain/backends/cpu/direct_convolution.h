#pragma once

#include <vector>

#include "ringtrain/backends/cpu/team.h"

namespace ringtrain::cpu {

/// A convolution, its activation and its pooling in one pass, vectorised over the filters. oneDNN
/// vectorises over input channels, of which a network's first layer has too few. A window of 1
/// makes it a plain convolution.
class DirectConvolution {
 public:
  static bool suits(const PooledConvolution& op);

  DirectConvolution(const Resources& resources, const PooledConvolution& op);

  /// Fills the op's argmax, which may be absent if the window is 1.
  void forward() const;
  /// The input gets no gradient.
  void backward(const LayerGradients& gradients) const;

 private:
  struct Scratch;

  Loop loop(int64_t sums) const;
  Scratch divide(const Part& part, int64_t sums) const;
  Tensor transposed_filters() const;
  const float* read_image(int64_t image, float* buffer) const;
  void find_winners(const Tensor& winners, int64_t first, int64_t count, float* to) const;
  void store_gradients(const float* sums, const LayerGradients& gradients) const;

  const Resources& resources_;
  const PooledConvolution& op_;
  const Convolution& layer_;
  int64_t filters_;
  int64_t padded_filters_;
  int64_t padded_line_;
  int64_t padded_image_;
  // Offsets in a padded image, of which one of each kind add up to a pixel's.
  std::vector<int64_t> windows_;
  std::vector<int64_t> places_;
  std::vector<int64_t> taps_;
};

}  // namespace ringtrain::cpu
