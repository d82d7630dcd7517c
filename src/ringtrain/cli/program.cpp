#include "ringtrain/cli/program.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iomanip>
#include <iostream>
#include <map>

#include "ringtrain/backends/cpu/openmp.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/comm/world.h"
#include "ringtrain/core/log.h"
#include "ringtrain/core/registration.h"
#include "ringtrain/core/version.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(const Arguments&);
};

template <CollectiveKind Kind>
int bench(const Arguments& arguments) {
  return bench_collective_command(Kind, arguments);
}

constexpr std::array commands{
    Command{"datagen", "Convert raw files into a data set", datagen_command},
    Command{"download", "Fetch a pretrained model from Hugging Face", download_command},
    Command{"train", "Train a model, or resume its training", train_command},
    Command{"eval", "Evaluate a model on the dev set", eval_command},
    Command{"tune", "Search for the best hyperparameters", tune_command},
    Command{"decode", "Translate text, continue prompts, or classify images", decode_command},
    Command{"export", "Write a model for Hugging Face's transformers", export_command},
    Command{"bleu", "Compute the BLEU score of a translation", bleu_command},
    Command{"average", "Average a run's last checkpoints", average_command},
    Command{"report", "Write an HTML report on training runs", report_command},
    Command{"list", "List the problems, models and hyperparameter sets", list_command},
    Command{"exec", "Run any program with torchrun's variables, and watch its tasks", exec_command},
    Command{"tf-config", "Set TF_CONFIG for each task of a TensorFlow job", tf_config_command},
    Command{"doctor", "Check this node, or every rank of a job", doctor_command},
    Command{"submit", "Submit a job to Slurm or Vertex AI", submit_command},
    Command{"status", "Show the state of runs, studies and their jobs", status_command},
    Command{"launch", "Start a command on every rank, from a batch script", launch_command},
    Command{"settings", "Show the settings for Slurm jobs", settings_command},
    Command{"bench train", "Time a training step", bench_train_command},
    Command{"bench scaling", "Measure weak and strong scaling", bench_scaling_command},
    Command{"bench links", "Find slow nodes, links and devices", bench_links_command},
    Command{"bench allreduce", "Time the all-reduce of gradients",
            bench<CollectiveKind::allreduce>},
    Command{"bench allgather", "Time an all-gather", bench<CollectiveKind::allgather>},
    Command{"bench reducescatter", "Time a reduce-scatter", bench<CollectiveKind::reducescatter>},
    Command{"bench broadcast", "Time a broadcast", bench<CollectiveKind::broadcast>},
    Command{"bench alltoall", "Time an all-to-all", bench<CollectiveKind::alltoall>},
    Command{"bench sendrecv", "Time sends around a ring", bench<CollectiveKind::sendrecv>},
};

/// tensor2tensor's program names are links to this program, and each implies a command.
Arguments with_implied_command(const Path& program, Arguments arguments) {
  const std::map<Path, std::string> implied{{"t2t-trainer", "train"},
                                            {"t2t-datagen", "datagen"},
                                            {"t2t-decoder", "decode"},
                                            {"t2t-bleu", "bleu"},
                                            {"t2t-avg-all", "average"}};
  const auto found = implied.find(program.filename());
  if (found == implied.end()) return arguments;
  if (arguments == Arguments{"--registry_help"}) return {"list"};
  arguments.insert(arguments.begin(), found->second);
  return arguments;
}

std::string overview() {
  std::string text =
      "Data-parallel training on HPC clusters.\n\n"
      "Usage: ringtrain COMMAND [FLAGS]\n\nCommands:\n";
  for (const Command& command : commands) {
    text += concat("  ", std::left, std::setw(21), command.name, command.summary, '\n');
  }
  return text + "\n'ringtrain COMMAND --help' shows a command's flags and an example.\n";
}

int dispatch(const Arguments& arguments) {
  if (arguments.empty()) refuse("a command is needed.\n\n", trim(overview()));
  std::vector<std::string> names;
  for (const Command& command : commands) {
    const Arguments words = split(command.name, ' ');
    const auto [word, rest] = std::ranges::mismatch(words, arguments);
    if (word == words.end()) return command.run({rest, arguments.end()});
    names.emplace_back(command.name);
  }
  if (arguments[0] == "--version") throw HelpWanted{concat("ringtrain ", version(), '\n')};
  if (arguments.back() == "--help" || arguments.back() == "-h" || arguments[0] == "help") {
    throw HelpWanted{overview()};
  }
  const bool two_words = arguments.size() > 1 && !arguments[1].starts_with('-');
  std::string name = join(std::span(arguments).first(two_words ? 2 : 1), " ");
  if (nearest(arguments[0], names)) name = arguments[0];  // The second word is its argument.
  refuse("there is no command '", name, "'. ", suggestion(name, names));
}

int run_or_show_help(const Arguments& arguments) {
  try {
    return dispatch(arguments);
  } catch (const HelpWanted& help) {
    if (detect_launcher().rank == 0) std::cout << help.text;
    return exit_done;
  }
}

/// A file that got the number of a closed stream would receive that stream's text.
void reserve_standard_streams() {
  int descriptor = 0;
  while ((descriptor = open("/dev/null", O_RDONLY)) >= 0 && descriptor <= STDERR_FILENO) {
  }
  close(descriptor);
}

}  // namespace

int run_on_every_rank(const std::function<void()>& parse, const double& stall_timeout,
                      const std::function<int(Communicator&)>& body) {
  std::exception_ptr wrong_flag;
  try {
    parse();
  } catch (const InputError&) {
    wrong_flag = std::current_exception();
  }
  return run_in_world(stall_timeout, [&](Communicator& communicator) {
    communicator.together("reading the flags", [&] {
      if (wrong_flag) std::rethrow_exception(wrong_flag);
    });
    return body(communicator);
  });
}

int run_program(int argc, const char* const* argv) {
  reserve_standard_streams();
  cpu::unbind_threads(1);
  try {
    Registration::run_all();
    const int code = run_or_show_help(with_implied_command(argv[0], {argv + 1, argv + argc}));
    if (std::cout.flush() && std::ferror(stdout) == 0) return code;
    print_diagnostic(
        "cannot write the result to standard output. Check that it is open, and that its disk has "
        "free space.");
    return code == exit_done ? exit_failed : code;
  } catch (const std::exception& error) {
    return report_error(error);
  }
}

}  // namespace ringtrain
