#include "ringtrain/health/device_probes.h"

#include <cmath>

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/random.h"
#include "ringtrain/device/ops/op.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/parallel/timings.h"

namespace ringtrain {

PeakGemm::PeakGemm(const OpenDevice& device, DType compute, Communicator& communicator)
    : onednn_(device.backend->info().host_memory
                  ? make_cpu_backend({.threads = device.threads}, CpuGemms::onednn)
                  : nullptr),
      backend_(onednn_ ? *onednn_ : *device.backend),
      compute_(compute) {
  if (onednn_) {
    resize(1024);
    return;
  }
  // A GPU needs the largest GEMM to reach its peak rate, but an emulated one would take minutes.
  constexpr double max_seconds = 0.25;
  for (int64_t side = 256;; side *= 4) {
    resize(side);
    if (side == 4096) return;
    if (2 * std::pow(4 * side, 3) / measure_on_all_ranks(communicator) > max_seconds) return;
  }
}

void PeakGemm::resize(int64_t side) {
  RandomStream random(0);
  std::vector<float> values(static_cast<size_t>(side * side));
  for (float& value : values) value = static_cast<float>(random.uniform() - 0.5);
  for (Tensor* matrix : {&input_, &weight_, &output_}) {
    *matrix = backend_.allocate(compute_, {side, side});
  }
  for (const Tensor& operand : {input_, weight_}) {
    backend_.convert(to_device(backend_, values, operand.shape()), 1, {operand});
  }
  run();  // The library chooses its kernel in the first call.
}

double PeakGemm::run() {
  backend_.run(ops::Linear{.input = input_, .weight = weight_, .output = output_});
  synchronize(backend_);
  return 2 * std::pow(input_.rows(), 3);
}

double PeakGemm::measure_on_all_ranks(Communicator& communicator) {
  communicator.barrier("measuring the peak GEMM rate");
  std::vector<double> seconds(10);
  double flops = 0;
  for (double& taken : seconds) {
    const Stopwatch watch;
    flops = run();
    taken = watch.seconds();
  }
  return flops / std::ranges::min(largest(seconds, communicator));
}

MemoryCopy::MemoryCopy(const OpenDevice& device) : backend_(*device.backend) {
  const int64_t mebibytes =
      backend_.info().host_memory
          ? std::clamp(16 * device.threads, 64, 512)
          : std::min<int64_t>(256, static_cast<int64_t>(backend_.info().memory_bytes >> 24));
  for (Tensor* buffer : {&from_, &to_}) {
    *buffer = backend_.allocate(DType::fp32, {mebibytes << 18});
    backend_.fill_zero(*buffer);
  }
  synchronize(backend_);
}

double MemoryCopy::run() {
  // A CPU's copy uses one thread, and its conversion uses all of them.
  backend_.info().host_memory ? backend_.convert(from_, 1, {to_})
                              : backend_.copy(from_, to_, Stream::compute);
  synchronize(backend_);
  return 2 * static_cast<double>(from_.bytes());
}

RateProbe rate_probe(std::function<double()> work, Communicator& communicator) {
  return [work = std::move(work), &communicator](const std::vector<int>& ranks) {
    // A throttled processor runs at full speed in bursts. Linux enforces a CPU quota in periods of
    // 0.1 s, so the warm-up spends the first burst, and the mean covers two whole periods.
    constexpr double warmup_seconds = 0.1;
    constexpr double timed_seconds = 0.2;
    const auto rate_over = [&](double seconds) {
      double done = 0;
      const Stopwatch watch;
      while (done == 0 || watch.seconds() < seconds) done += work();
      return done / watch.seconds();
    };
    std::vector<double> rates(ranks.size());
    communicator.barrier("the start of a rate measurement");
    if (const auto own = std::ranges::find(ranks, communicator.rank()); own != ranks.end()) {
      rate_over(warmup_seconds);
      rates[own - ranks.begin()] = rate_over(timed_seconds);
    }
    communicator.allreduce(rates, "the end of a rate measurement");
    return rates;
  };
}

}  // namespace ringtrain
