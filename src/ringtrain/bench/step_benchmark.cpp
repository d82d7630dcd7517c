#include "ringtrain/bench/step_benchmark.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/bench/step_timing.h"
#include "ringtrain/comm/timeline/timeline.h"
#include "ringtrain/core/statistics.h"
#include "ringtrain/health/device_probes.h"
#include "ringtrain/io/json.h"
#include "ringtrain/job/memory_limit.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/parallel/timings.h"

namespace ringtrain {

namespace {

/// Zero if a limit on the address space leaves no room for the dry run.
double estimated_bytes(const Workload& workload, const RankLayout& layout,
                       const DeviceSettings& settings) try {
  return estimate_memory(workload, layout, settings).total();
} catch (const OutOfMemory&) {
  return 0;
}

}  // namespace

StepBenchmark benchmark_step(const StepBenchmarkSettings& settings, Communicator& communicator) {
  communicator.together("finding the workload", [&] { workloads().at(settings.workload); });
  const DType compute = settings.device.compute_type();
  Log log(communicator.rank() == 0);
  OpenDevice device = open_device(settings.device, communicator, log);
  const Workload workload = workloads().at(settings.workload).on(device.backend->info());
  Timeline timeline(settings.timeline, device.backend, communicator);

  const int64_t items = workload.items_per_rank() * communicator.size();
  RandomTraining training(workload, items, *device.backend, communicator, settings.device);
  training.time_steps(settings.warmup);
  const std::vector<double> seconds = largest(training.time_steps(settings.steps), communicator);
  constexpr double mebibyte = 1 << 20;
  const auto reserved = static_cast<double>(device.backend->memory_use().peak_reserved);
  const std::vector<double> memory =
      largest({peak_resident_memory() / mebibyte, reserved / mebibyte}, communicator);
  const RankLayout layout{communicator.size(), communicator.local_size(),
                          !device.backend->info().host_memory};
  timeline.write(log);

  return {.workload = settings.workload,
          .precision = compute,
          .device = device.descriptions[0],
          .ranks = communicator.size(),
          .parameters = training.parameters(),
          .step_seconds = median(seconds),
          .fastest_step_seconds = std::ranges::min(seconds),
          .items_per_second = training.items_per_step() / median(seconds),
          .peak_rss_mib = memory[0],
          .peak_gpu_mib = layout.on_gpus ? memory[1] : 0,
          .estimated_mib = estimated_bytes(workload, layout, settings.device) / mebibyte,
          .flops_per_step = training.flops_per_rank(),
          .gemm_flops_per_second =
              PeakGemm(device, compute, communicator).measure_on_all_ranks(communicator)};
}

std::string StepBenchmark::json() const {
  return to_text({{"workload", workload},
                  {"precision", name_of(precision)},
                  {"device", device},
                  {"ranks", ranks},
                  {"parameters", parameters},
                  {"step_seconds", step_seconds},
                  {"fastest_step_seconds", fastest_step_seconds},
                  {"items_per_second", items_per_second},
                  {"peak_rss_mib", peak_rss_mib},
                  {"peak_gpu_mib", peak_gpu_mib},
                  {"estimated_mib", estimated_mib},
                  {"flops_per_step", flops_per_step},
                  {"gemm_flops_per_second", gemm_flops_per_second}});
}

std::string StepBenchmark::text() const {
  const double rate = flops_per_step / step_seconds;
  return concat(
      workload, " in ", name_of(precision), " on ", counted(ranks, "rank"), ", ",
      grouped(parameters), " parameters\n",  //
      "  step         ", fixed(1e3 * step_seconds, 2), " ms (median), ",
      fixed(1e3 * fastest_step_seconds, 2), " ms (fastest)\n",  //
      "  throughput   ", grouped(std::llround(items_per_second)), " items/s\n", "  compute      ",
      fixed(rate / 1e9, 1), " GFLOP/s per rank, ", fixed(100 * rate / gemm_flops_per_second, 0),
      "% of the peak GEMM rate of ", fixed(gemm_flops_per_second / 1e9, 1), '\n',  //
      "  peak memory  ", fixed(peak_rss_mib, 0), " MiB per rank",
      peak_gpu_mib > 0 ? concat(", and ", fixed(peak_gpu_mib, 0), " MiB of tensors on its GPU")
                       : "",
      "\n  estimate     ", fixed(estimated_mib, 0),
      peak_gpu_mib > 0 ? " MiB per GPU, with its libraries" : " MiB per rank");
}

}  // namespace ringtrain
