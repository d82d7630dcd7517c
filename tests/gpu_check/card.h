#pragma once

#include "gpu_check/checks.h"
#include "gpu_check/record.h"
#include "ringtrain/device/ops/op.h"

/// What a card can do at best, and the tools to measure on it.
namespace ringtrain::gpu_check {

/// Values between -0.5 and 0.5. A GPU works faster on zeros than on real data.
Tensor random_tensor(Backend& gpu, DType dtype, Shape shape);

/// The median time, on the GPU's clock, of the work that `queue` queues.
double median_seconds(Backend& gpu, const std::function<void()>& queue);

/// A square GEMM on random data that is large enough to fill the card.
ops::Linear large_gemm(Backend& gpu, DType compute, bool small);

/// The two limits of the card, as measured now.
struct Roofline {
  double flops_per_second = 0;  ///< Of a large GEMM
  double bytes_per_second = 0;  ///< Of a large copy, counting what is read and what is written

  static Roofline measure(Backend& gpu, DType compute, bool small);

  /// The time that an op with this much work takes at best.
  double min_seconds(double flops, double bytes) const {
    return std::max(flops / flops_per_second, bytes / bytes_per_second);
  }
};

/// What MFU is measured against.
struct Peak {
  double flops_per_second = 0;
  std::string source;
};

/// The user's figure, or else the data sheet's, or else the rate of a large GEMM.
Peak find_peak(const Settings& settings, Backend& gpu, DType compute);

/// Begins the record of a measurement with the card, the precision, and whether it means anything.
Record measurement(const char* kind, const Settings& settings, const Backend& gpu, DType compute);

}  // namespace ringtrain::gpu_check
