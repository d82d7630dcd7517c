#include <iostream>

#include "ringtrain/bench/links_benchmark.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

int bench_links_command(const Arguments& arguments) {
  LinksSettings settings;
  bool json = false;
  Flags flags(
      "bench links",
      "Measures the links between nodes and between GPUs, and each rank's GEMM rate and "
      "memory bandwidth. It names whatever is slower than its peers, and then exits with 1.",
      "srun --mpi=pmix --nodes=8 ringtrain bench links --output_dir=links");
  flags.group("Benchmark");
  flags.add(
      "rounds", settings.diagnosis.rounds, {2, max_nodes},
      "Number of partners for each node. With as many rounds as nodes, every pair is measured");
  flags.add("tolerance", settings.diagnosis.tolerance, 0.01,
            "Fraction of its peers' speed that a link or a device may lack");
  flags.group("Results");
  flags.add("output_dir", settings.output_dir,
            "Folder to write links.json, links.html and exclude.txt to");
  flags.add("json", json, "Print the result as one JSON object");
  add_device_flags(flags, settings.device);

  const auto parse = [&] {
    flags.parse(arguments);
    if (settings.diagnosis.tolerance >= 1) {
      refuse("--tolerance is a fraction below 1: write 0.3 for 30%.");
    }
  };
  return run_on_every_rank(parse, settings.device.stall_timeout, [&](Communicator& communicator) {
    const LinksResult result = benchmark_links(settings, communicator);
    if (communicator.rank() == 0) {
      std::cout << (json ? result.json() : result.text()) << '\n' << std::flush;
      if (json && !result.suspects.empty()) print_diagnostic(result.verdict());
    }
    save_links(result, settings, communicator);
    return result.suspects.empty() ? exit_done : exit_failed;
  });
}

}  // namespace ringtrain
