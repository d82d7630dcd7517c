// Each op's time in a real training step, against its roofline.
#include <algorithm>
#include <iostream>
#include <map>

#include "gpu_check/card.h"
#include "gpu_check/table.h"
#include "gpu_check/timed_backend.h"
#include "gpu_check/trainer.h"

namespace ringtrain::gpu_check {
namespace {

struct OpTotals {
  double calls = 0;
  double seconds = 0;
  double min_seconds = 0;  ///< By the roofline of each call
  OpCost cost;

  void add(const TimedCall& call, const Roofline& roofline) {
    ++calls;
    seconds += call.seconds;
    min_seconds += roofline.min_seconds(call.cost.flops, call.cost.bytes);
    cost = cost + call.cost;
  }
};

constexpr const char* all_ops = "all ops";

/// Sums over the steps, by op and for `all_ops`.
std::map<std::string, OpTotals> time_ops(const Settings& settings, Backend& gpu, const Job& job,
                                         DType compute, const Roofline& roofline, int64_t steps) {
  // A timer also counts any time in which the GPU waits for the op's launch. So the GPU is kept
  // busy at the start of each step, while the host queues ops ahead of it.
  const Linear gemm = large_gemm(gpu, compute, settings.small);
  const double gemm_seconds = cost_of(gemm).flops / roofline.flops_per_second;
  const auto gemms = settings.small ? 1 : 1 + static_cast<int>(10e-3 / gemm_seconds);

  TimedBackend timed(gpu);
  Trainer trainer(timed, job, compute);
  std::map<std::string, OpTotals> totals;
  // Setting up the model is no part of a step, and neither is the warm-up.
  timed.take_calls();
  for (int64_t step = -settings.warmup.value_or(settings.small ? 1 : 5); step < steps; ++step) {
    for (int count = 0; count < gemms; ++count) gpu.run(gemm);
    trainer.queue_step();
    for (const TimedCall& call : timed.take_calls()) {
      if (step < 0) continue;
      totals[call.op].add(call, roofline);
      totals[all_ops].add(call, roofline);
    }
  }
  return totals;
}

double untimed_step_seconds(const Settings& settings, Backend& gpu, const Job& job, DType compute,
                            int64_t steps) {
  Trainer trainer(gpu, job, compute);
  trainer.time_round(settings.warmup.value_or(settings.small ? 1 : 5));
  return trainer.time_round(steps).seconds / static_cast<double>(steps);
}

}  // namespace

int profile_ops(const Settings& settings, const std::string& workload, DType compute) {
  const Job job = job_for(workload, settings.small, settings.tokens);
  const auto gpu = open_gpu(settings);
  if (is_skipped(workload, *gpu, compute)) return exit_done;
  const int64_t steps = settings.steps.value_or(settings.small ? 2 : 20);
  const Roofline roofline = Roofline::measure(*gpu, compute, settings.small);
  const auto totals = time_ops(settings, *gpu, job, compute, roofline, steps);
  const double step_seconds = untimed_step_seconds(settings, *gpu, job, compute, steps);

  Record shared = measurement("op", settings, *gpu, compute);
  shared.set("workload", case_name(workload, settings.tokens));
  shared.set("gemm_flops_per_second", roofline.flops_per_second);
  shared.set("copy_bytes_per_second", roofline.bytes_per_second);
  shared.set("step_seconds", step_seconds);
  const double per_step = 1 / static_cast<double>(steps);
  std::vector<Record> rows;
  for (const auto& [op, total] : totals) {
    Record& row = rows.emplace_back(shared);
    row.set("op", op);
    row.set("calls", total.calls * per_step);
    row.set("seconds", total.seconds * per_step);
    row.set("share", total.seconds / totals.at(all_ops).seconds);
    row.set("flops", total.cost.flops * per_step);
    row.set("min_bytes", total.cost.bytes * per_step);
    row.set("roofline_share", total.min_seconds / total.seconds);
  }
  std::ranges::sort(rows, std::greater{}, [](const Record& row) { return row.number("seconds"); });
  for (const Record& row : rows) row.save(settings.json);

  const std::vector<Column> columns{{"op, per step", "op"},
                                    {"calls", "calls", 1},
                                    {"ms", "seconds", 1e3, 3},
                                    {"share %", "share", 100, 1},
                                    {"GFLOP", "flops", 1e-9, 2},
                                    {"min MB", "min_bytes", 1e-6, 1},
                                    {"% of roofline", "roofline_share", 100}};
  print_table(columns, rows);
  std::cout << "The roofline was measured in this run: "
            << fixed(roofline.flops_per_second / 1e12, 1) << " TFLOP/s in a large GEMM, "
            << fixed(roofline.bytes_per_second / 1e9, 0)
            << " GB/s in a large copy.\nWithout the timers a step takes "
            << fixed(1e3 * step_seconds, 3) << " ms.\n";
  return exit_done;
}

}  // namespace ringtrain::gpu_check
