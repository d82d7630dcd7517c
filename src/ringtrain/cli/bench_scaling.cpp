#include <iostream>

#include "ringtrain/bench/scaling_benchmark.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/core/log.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/job/self_launch.h"

namespace ringtrain {
namespace {

void start_ranks(const std::vector<int>& counts, const Arguments& arguments) {
  if (counts.empty()) {
    refuse("say how many ranks to measure on, as in --ranks=1,2,4, or start them with a launcher.");
  }
  if (counts.back() > max_ranks_per_node) {
    refuse("--ranks goes up to ", counts.back(), ", but ringtrain starts at most ",
           max_ranks_per_node, " on a node. Start them with srun or mpirun.");
  }
  if (counts.back() == 1) return;
  Arguments command{this_program(), "bench", "scaling"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  relaunch_under_mpirun(counts.back(), command);
}

}  // namespace

int bench_scaling_command(const Arguments& arguments) {
  ScalingSettings settings;
  ScalingRequest& request = settings.request;
  bool json = false;
  Flags flags("bench scaling",
              "Measures the weak and strong scaling of a workload, on random data.",
              "ringtrain bench scaling --workload=transformer_small --ranks=1,2,4 "
              "--output_dir=scaling");
  flags.group("Benchmark");
  flags
      .add("workload", settings.workload,
           "Model and batch shape to time; 'ringtrain list' shows the names")
      .required();
  flags.add(
      {.name = "ranks",
       .value_name = "N,N...",
       .default_text = "doubling, up to the size of the job",
       .help = "Rank counts to measure. Without mpirun or srun, ringtrain starts the ranks itself",
       .assign = [&](const std::string& text) { request.ranks = parse_rank_counts(text); }});
  flags.add_choice<std::optional<Scaling>>(
      "mode", request.mode, {{"both", {}}, {"weak", Scaling::weak}, {"strong", Scaling::strong}},
      "Weak scaling fixes the batch size per rank; strong scaling fixes the global batch size");
  flags
      .add("global_batch_size", request.global_batch_size, {1, INT32_MAX},
           "Images or tokens per step in strong scaling")
      .by_default("as in weak scaling on the fewest ranks");
  flags.add("warmup", settings.warmup, {0, max_timed_steps},
            "Number of warm-up steps before each measurement");
  flags.add("steps", settings.steps, {1, max_timed_steps}, "Number of steps to time")
      .by_default("enough for about 2 seconds");
  flags.group("Results");
  flags.add("output_dir", settings.output_dir, "Folder to write scaling.json and scaling.html to");
  flags.add("baseline", settings.baseline,
            "An earlier scaling.json to compare with; exit with 1 if this run is slower");
  flags.add("tolerance", settings.tolerance, 0,
            "Fraction of the baseline's throughput that may be lost");
  flags.add("json", json, "Print the result as one JSON object");
  add_device_flags(flags, settings.device);
  add_allreduce_flags(flags, settings.device);

  const auto parse = [&] {
    flags.parse(arguments);
    if (flags.was_given("tolerance") && settings.baseline.empty()) {
      refuse("--tolerance has no effect without --baseline. Add that, or leave it out.");
    }
    if (settings.tolerance >= 1) refuse("--tolerance is a fraction below 1: write 0.1 for 10%.");
  };
  return run_on_every_rank(parse, settings.device.stall_timeout, [&](Communicator& communicator) {
    if (detect_launcher().kind == LauncherKind::none) start_ranks(request.ranks, arguments);
    const std::optional<ScalingResult> result =
        advising_on_memory("Choose a smaller --workload or --global_batch_size.",
                           [&] { return benchmark_scaling(settings, communicator); });
    if (result) std::cout << (json ? result->json() : result->text()) << '\n';
    int32_t code = result && !result->passed() ? exit_failed : exit_done;
    if (json && code != exit_done) print_diagnostic(result->verdict());
    communicator.broadcast(Tensor::borrow(&code, DType::int32, {1}), 0, "the verdict");
    return code;
  });
}

}  // namespace ringtrain
