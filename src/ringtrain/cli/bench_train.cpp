#include <iostream>

#include "ringtrain/bench/step_benchmark.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"

namespace ringtrain {

int bench_train_command(const Arguments& arguments) {
  StepBenchmarkSettings settings;
  bool json = false;
  Flags flags("bench train", "Times the training step of a workload, on random data.",
              "mpirun -n 2 ringtrain bench train --workload=transformer_small --precision=bf16");
  flags.group("Benchmark");
  flags
      .add("workload", settings.workload,
           "Model and batch shape to time; 'ringtrain list' shows the names")
      .required();
  flags.add("warmup", settings.warmup, {0, max_timed_steps},
            "Number of warm-up steps, which are not timed");
  flags.add("steps", settings.steps, {1, max_timed_steps}, "Number of steps to time");
  add_recompute_flag(flags, settings.device);
  add_timeline_flag(flags, settings.timeline);
  flags.add("json", json, "Print the result as one JSON object");
  add_device_flags(flags, settings.device);
  add_allreduce_flags(flags, settings.device);

  const auto parse = [&] { flags.parse(arguments); };
  return run_on_every_rank(parse, settings.device.stall_timeout, [&](Communicator& communicator) {
    const StepBenchmark result =
        advising_on_memory("Choose a smaller --workload, or use --precision=bf16.",
                           [&] { return benchmark_step(settings, communicator); });
    if (communicator.rank() == 0) std::cout << (json ? result.json() : result.text()) << '\n';
    return exit_done;
  });
}

}  // namespace ringtrain
