#pragma once

#include "ringtrain/health/slow_ranks.h"
#include "ringtrain/parallel/open_device.h"

/// Work that shows how fast a rank's own device is.
namespace ringtrain {

/// A large oneDNN or cuBLAS GEMM, which runs at the device's peak rate.
class PeakGemm {
 public:
  /// Waits for every rank, because all use the same size.
  PeakGemm(const OpenDevice& device, DType compute, Communicator& communicator);

  /// Returns the FLOPs when the device has done them.
  double run();
  /// The FLOP/s of the slowest rank, with all ranks busy.
  double measure_on_all_ranks(Communicator& communicator);

 private:
  void resize(int64_t side);

  std::unique_ptr<Backend> onednn_;
  Backend& backend_;
  DType compute_;
  Tensor input_;
  Tensor weight_;
  Tensor output_;
};

/// A copy between two buffers that are larger than the device's caches.
class MemoryCopy {
 public:
  explicit MemoryCopy(const OpenDevice& device);

  /// Returns the bytes that were read and written, as STREAM counts them.
  double run();

 private:
  Backend& backend_;
  Tensor from_;
  Tensor to_;
};

/// A probe that repeats `work`, which returns how much it has done.
RateProbe rate_probe(std::function<double()> work, Communicator& communicator);

}  // namespace ringtrain
