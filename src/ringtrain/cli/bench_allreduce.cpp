#include <cmath>
#include <iostream>

#include "ringtrain/bench/allreduce_benchmark.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"

namespace ringtrain {
namespace {

/// Parses a size in nccl-tests' notation: 8, 64K, 1.5M, 2G.
int64_t parse_size(const std::string& name, const std::string& text) {
  const size_t unit = std::string_view("kmg").find(text.empty() ? ' ' : lower_case(text).back());
  const bool has_unit = unit != std::string_view::npos;
  const double number = parse_real(has_unit ? text.substr(0, text.size() - 1) : text).value_or(0);
  const double bytes = has_unit ? std::ldexp(number, 10 * static_cast<int>(unit + 1)) : number;
  if (bytes >= 1 && bytes <= std::ldexp(1, 40)) return static_cast<int64_t>(bytes);
  refuse("--", name, " takes a size from 1 to 1024G, such as 8, 64K or 32M, not '", text, "'.");
}

Flags::Flag size_flag(const std::string& name, auto& bytes, std::string default_text,
                      std::string help) {
  return {name, "SIZE", std::move(default_text), std::move(help),
          [&bytes, name](const std::string& text) { bytes = parse_size(name, text); }};
}

}  // namespace

int bench_allreduce_command(const Arguments& arguments) {
  AllreduceBenchmarkSettings settings;
  bool json = false;
  Flags flags("bench allreduce",
              "Times and checks the all-reduce of gradients, with nccl-tests' flags and columns.",
              "mpirun -n 2 ringtrain bench allreduce -b 8 -e 128M -f 2");
  flags.group("Message sizes");
  flags
      .add(size_flag("minbytes", settings.min_bytes, "4",
                     "Smallest message size, in bytes or with K, M or G"))
      .alias("-b");
  flags.add(size_flag("maxbytes", settings.max_bytes, "32M", "Largest message size")).alias("-e");
  flags.add("stepfactor", settings.step_factor, 2, "Factor between one size and the next")
      .alias("-f");
  flags
      .add(size_flag("stepbytes", settings.step_bytes, "",
                     "Increment between sizes, instead of a factor"))
      .alias("-i");
  flags.group("Benchmark");
  flags
      .add("iters", settings.iterations, {1, max_timed_steps},
           "Number of timed iterations per size")
      .alias("-n");
  flags
      .add("warmup_iters", settings.warmup, {0, max_timed_steps},
           "Number of warm-up iterations per size")
      .alias("-w");
  flags.add_choice<DType>("datatype", settings.dtype, datatype_names(), "Data type of the elements")
      .alias("-d");
  flags.add("compare_mpi", settings.compare_mpi, "Also time MPI_Allreduce, on host memory");
  flags.add("json", json, "Print one JSON object per size");
  add_device_flags(flags, settings.device);
  flags.add_choice<Allreduce>("allreduce", settings.device.allreduce, allreduce_names(),
                              "All-reduce algorithm to time");
  flags.group("Accepted for nccl-tests scripts");
  int unused = 0;
  flags.add_choice<int>("op", unused, {{"sum", 0}}, "Reduction operation").alias("-o");
  flags.add_choice<int>("ngpus", unused, {{"1", 0}}, "Number of GPUs per rank").alias("-g");
  flags.add_choice<int>("check", unused, {{"1", 0}}, "Check the results, which is always done")
      .alias("-c");

  const auto parse = [&] {
    flags.parse(arguments);
    if (settings.step_bytes && flags.was_given("stepfactor")) {
      refuse("--stepfactor (-f) and --stepbytes (-i) both give the next size; give one of them.");
    }
    if (settings.device.precision) refuse("--precision has no effect here. Use --datatype.");
  };
  return run_on_every_rank(parse, settings.device.stall_timeout, [&](Communicator& communicator) {
    const auto print = [&](const std::string& text) {
      if (communicator.rank() == 0) std::cout << text << '\n' << std::flush;
    };
    std::vector<AllreduceTiming> rows;
    int64_t wrong = 0;
    const auto report = [&](const AllreduceTiming& timing) {
      if (rows.empty() && !json) print(timing.heading());
      print(json ? timing.json() : timing.row());
      rows.push_back(timing);
      wrong += timing.wrong;
    };
    advising_on_memory("Lower --maxbytes (-e).",
                       [&] { benchmark_allreduce(settings, communicator, report); });
    if (!json) print(AllreduceTiming::footer(rows));
    if (wrong == 0) return exit_done;
    throw SharedError(concat(counted(wrong, "sum"), " came back wrong. Run 'ringtrain doctor' on ",
                             "these nodes, and try another --allreduce."),
                      exit_failed);
  });
}

}  // namespace ringtrain
