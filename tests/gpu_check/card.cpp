#include "gpu_check/card.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ringtrain/core/random.h"
#include "ringtrain/device/data_sheets.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain::gpu_check {

using namespace ops;
namespace {

double gemm_rate(Backend& gpu, DType compute, bool small) {
  const Linear gemm = large_gemm(gpu, compute, small);
  return 2 * std::pow(gemm.input.rows(), 3) / median_seconds(gpu, [&] { gpu.run(gemm); });
}

double copy_rate(Backend& gpu, bool small) {
  // Far larger than any card's L2 cache.
  const int64_t count = small ? 1 << 14 : 1 << 27;
  const Tensor from = random_tensor(gpu, DType::fp32, {count});
  const Tensor to = gpu.allocate(DType::fp32, {count});
  return 2 * static_cast<double>(to.bytes()) /
         median_seconds(gpu, [&] { gpu.copy(from, to, Stream::compute); });
}

}  // namespace

Tensor random_tensor(Backend& gpu, DType dtype, Shape shape) {
  // One block is drawn and then repeated, because drawing every value would take seconds.
  const int64_t period = std::min<int64_t>(shape.elements(), 1 << 20);
  RandomStream random(0);
  std::vector<float> values(static_cast<size_t>(period));
  for (float& value : values) value = static_cast<float>(random.uniform() - 0.5);
  const Tensor block = to_device(gpu, values, {period});
  const Tensor tensor = gpu.allocate(dtype, shape);
  for (int64_t first = 0; first < shape.elements(); first += period) {
    const int64_t count = std::min(period, shape.elements() - first);
    gpu.convert(block.slice(0, {count}), 1, {tensor.slice(first, {count})});
  }
  return tensor;
}

double median_seconds(Backend& gpu, const std::function<void()>& queue) {
  for (int warmup = 0; warmup < 3; ++warmup) queue();
  // All are queued before any is read, so that the GPU never waits for the host.
  std::array<std::unique_ptr<Timer>, 9> timers;
  for (auto& timer : timers) {
    timer = gpu.make_timer();
    timer->start();
    queue();
    timer->stop();
  }
  std::array<double, timers.size()> seconds{};
  std::ranges::transform(timers, seconds.begin(), &Timer::seconds);
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

Linear large_gemm(Backend& gpu, DType compute, bool small) {
  const int64_t side = small ? 32 : 8192;
  return {.input = random_tensor(gpu, compute, {side, side}),
          .weight = random_tensor(gpu, compute, {side, side}),
          .output = gpu.allocate(compute, {side, side})};
}

Roofline Roofline::measure(Backend& gpu, DType compute, bool small) {
  return {gemm_rate(gpu, compute, small), copy_rate(gpu, small)};
}

Peak find_peak(const Settings& settings, Backend& gpu, DType compute) {
  if (const auto given = settings.peak_tflops.find(compute); given != settings.peak_tflops.end()) {
    return {given->second * 1e12, "the peak that was given"};
  }
  if (const auto peak = data_sheet_peak(gpu.info().name, compute)) {
    return {*peak, "the data sheet's dense peak"};
  }
  return {gemm_rate(gpu, compute, settings.small),
          "the measured GEMM rate, not a data sheet's peak"};
}

Record measurement(const char* kind, const Settings& settings, const Backend& gpu, DType compute) {
  return {{"record", kind},
          {"card", gpu.info().name},
          {"precision", std::string(name_of(compute))},
          {"meaningless", is_meaningless(settings, gpu)}};
}

}  // namespace ringtrain::gpu_check
