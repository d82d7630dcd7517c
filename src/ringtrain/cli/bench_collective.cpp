#include <cmath>
#include <iostream>

#include "ringtrain/bench/collective_benchmark.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/core/log.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/job/self_launch.h"

namespace ringtrain {
namespace {

Flags::Flag size_flag(const std::string& name, auto& bytes, std::string default_text,
                      std::string help) {
  const auto assign = [&bytes, name](const std::string& text) {
    const double size = parse_byte_size(text).value_or(0);
    if (size < 1 || size > std::ldexp(1, 40)) {
      refuse("--", name, " takes a size from 1 to 1024G, such as 8, 64K or 32M, not '", text, "'.");
    }
    bytes = static_cast<int64_t>(size);
  };
  return {name, "SIZE", std::move(default_text), std::move(help), assign};
}

class CollectiveFlags {
 public:
  explicit CollectiveFlags(CollectiveKind kind)
      : settings{.kind = kind},
        flags_("bench " + name_of(kind),
               concat("Times and checks the collective ", name_of(kind),
                      ", with nccl-tests' flags and columns."),
               concat("mpirun -n 2 ringtrain bench ", name_of(kind), " -b 8 -e 128M -f 2")) {
    add_sizes();
    add_benchmark();
    add_device_flags(flags_, settings.device);
    if (is_used_in_training(kind)) {
      flags_.add_choice<Allreduce>("allreduce", settings.device.allreduce, allreduce_names(),
                                   "Algorithm to time, as in training");
    }
    add_others_of_nccl_tests();
  }

  void parse(const Arguments& arguments) {
    flags_.parse(arguments);
    if (settings.step_factor == 1) {
      settings.step_bytes = settings.step_bytes.value_or(1 << 20);
    } else if (settings.step_bytes && flags_.was_given("stepfactor")) {
      refuse("--stepfactor (-f) and --stepbytes (-i) both give the next size; give one of them.");
    }
    if (settings.device.precision) refuse("--precision has no effect here. Use --datatype.");
    if (settings.kind != CollectiveKind::broadcast) settings.root = 0;
    if (gpus() > max_ranks_per_node) {
      refuse("-g and -t ask for ", gpus(), " GPUs, but a node has at most ", max_ranks_per_node,
             " ranks.");
    }
    if (gpus() > 1 && detect_launcher().kind != LauncherKind::none) {
      refuse("-g and -t ask for ", gpus(), " GPUs per process, but each rank has one GPU. Leave ",
             "them out, and start ", gpus(), " ranks per node: srun --ntasks-per-node=", gpus(),
             ", or mpirun -N ", gpus(), ".");
    }
  }

  /// nccl-tests drives several GPUs from one process. Here each of them gets a rank.
  void start_ranks_for_gpus(const Arguments& arguments) const {
    if (gpus() == 1) return;
    Log().info("starting one rank per GPU, with mpirun -n ", gpus());
    Arguments command{this_program(), "bench", name_of(settings.kind), "--device=cuda"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    command.insert(command.end(), {"--ngpus=1", "--nthreads=1"});
    relaunch_under_mpirun(gpus(), command);
  }

  CollectiveBenchmarkSettings settings;
  bool json = false;

 private:
  int64_t gpus() const { return gpus_per_thread_ * threads_; }

  void add_sizes() {
    flags_.group("Message sizes");
    flags_
        .add(size_flag("minbytes", settings.min_bytes, "4",
                       "Smallest message size, in bytes or with K, M or G"))
        .alias("-b");
    flags_.add(size_flag("maxbytes", settings.max_bytes, "32M", "Largest message size"))
        .alias("-e");
    flags_
        .add("stepfactor", settings.step_factor, 1,
             "Factor between one size and the next; 1 means to use an increment")
        .alias("-f");
    flags_
        .add(size_flag("stepbytes", settings.step_bytes, "",
                       "Increment between sizes, instead of a factor"))
        .alias("-i");
  }

  void add_benchmark() {
    flags_.group("Benchmark");
    flags_
        .add("iters", settings.iterations, {1, max_timed_steps},
             "Number of timed iterations per size")
        .alias("-n");
    flags_
        .add("warmup_iters", settings.warmup, {0, max_timed_steps},
             "Number of warm-up iterations per size")
        .alias("-w");
    flags_
        .add("run_cycles", settings.cycles, {1, max_timed_steps},
             "Number of times to go through all sizes")
        .alias("-N");
    flags_
        .add_choice<DType>("datatype", settings.dtype, datatype_names(),
                           "Data type of the elements")
        .alias("-d");
    flags_.add("root", settings.root, {0, INT32_MAX}, "Rank that sends, in a broadcast")
        .alias("-r");
    using enum RoundTime;
    flags_
        .add_choice<RoundTime>(
            "average", settings.round_time,
            {{"0", first_rank}, {"1", mean}, {"2", fastest}, {"3", slowest}},
            "Time to report: rank 0's, the mean, the fastest rank's or the slowest rank's")
        .alias("-a");
    flags_
        .add("ngpus", gpus_per_thread_, {1, max_ranks_per_node},
             "Number of this node's GPUs to use. Without mpirun or srun, ringtrain starts a rank "
             "for each")
        .alias("-g");
    if (settings.kind == CollectiveKind::allreduce) {
      flags_.add("compare_mpi", settings.compare_mpi, "Also time MPI_Allreduce, on host memory");
    }
    flags_.add("json", json, "Print one JSON object per size");
  }

  void add_others_of_nccl_tests() {
    flags_.group("Accepted for nccl-tests scripts");
    flags_.add("nthreads", threads_, {1, max_ranks_per_node}, "Multiplies --ngpus").alias("-t");
    flags_.add_choice<int>("op", only_choice_, {{"sum", 0}}, "Reduction operation").alias("-o");
    flags_.add_choice<int>("agg_iters", only_choice_, {{"1", 0}}, "Collectives per launch")
        .alias("-m");
    flags_.add_choice<int>("cudagraph", only_choice_, {{"0", 0}}, "Launches of a CUDA graph")
        .alias("-G");
    flags_.add_choice<int>("report_cputime", only_choice_, {{"0", 0}}, "Report the CPU's time")
        .alias("-C");
    flags_.add_choice<int>("local_register", only_choice_, {{"0", 0}}, "Register the buffers")
        .alias("-R");
    for (const auto& [name, letter, help] :
         {std::array{"check", "-c", "Ignored: every result is checked"},
          {"blocking", "-z", "Ignored: every collective is waited for"},
          {"timeout", "-T", "Ignored: --stall_timeout ends a collective that hangs"},
          {"parallel_init", "-p", "Ignored: all ranks start NCCL at the same time"}}) {
      flags_.add(name, ignored_, 0, help).alias(letter);
    }
  }

  Flags flags_;
  int64_t gpus_per_thread_ = 1;
  int64_t threads_ = 1;
  int only_choice_ = 0;
  std::optional<int64_t> ignored_;
};

}  // namespace

int bench_collective_command(CollectiveKind kind, const Arguments& arguments) {
  CollectiveFlags flags(kind);
  const CollectiveBenchmarkSettings& settings = flags.settings;
  const auto parse = [&] { flags.parse(arguments); };
  return run_on_every_rank(parse, settings.device.stall_timeout, [&](Communicator& communicator) {
    flags.start_ranks_for_gpus(arguments);
    const auto print = [&](const std::string& text) {
      if (communicator.rank() == 0) std::cout << text << '\n' << std::flush;
    };
    std::vector<CollectiveTiming> rows;
    int64_t wrong = 0;
    const auto report = [&](const CollectiveTiming& timing) {
      if (rows.empty() && !flags.json) print(timing.heading());
      print(flags.json ? timing.json() : timing.row());
      rows.push_back(timing);
      wrong += timing.wrong;
    };
    advising_on_memory("Lower --maxbytes (-e).",
                       [&] { benchmark_collective(settings, communicator, report); });
    if (!flags.json) print(CollectiveTiming::footer(rows));
    if (wrong == 0) return exit_done;
    throw SharedError(concat(counted(wrong, reduces(kind) ? "sum" : "value"),
                             " came back wrong. Run 'ringtrain doctor' on these nodes",
                             is_used_in_training(kind) ? ", and try another --allreduce." : "."),
                      exit_failed);
  });
}

}  // namespace ringtrain
