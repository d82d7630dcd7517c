#include "ringtrain/cli/commands.h"
#include "ringtrain/cluster/launch/tf_launch.h"

namespace ringtrain {

int tf_config_command(const Arguments& arguments) {
  TfLaunchSettings settings;
  Flags flags("tf-config",
              "Prints this task's TF_CONFIG, or runs a command with it set. Every task of the job "
              "must call it.",
              "srun --nodes=2 --ntasks-per-node=2 ringtrain tf-config --ps=1 -- python3 train.py");
  flags.add("ps", settings.layout.parameter_servers, 0, "How many tasks are parameter servers");
  flags.add("evaluator", settings.layout.evaluator, "Make the last task the evaluator");
  flags.add("port", settings.port, 1024,
            "Of each host's first task; the others count up, past ports that are taken");
  flags.add("own_gpu", settings.layout.own_gpu,
            "Narrow CUDA_VISIBLE_DEVICES to one GPU that no other task has");
  flags.add("hosts", settings.hosts,
            "Where to look for rank 0, as in n[01-04]; Slurm says by itself");
  flags.add("stall_timeout", settings.stall_timeout, 0, "Seconds to wait for a task; 0 for ever");
  flags.take_rest(settings.command, "-- COMMAND...");
  try {
    flags.parse(arguments);
    Arguments& command = settings.command;
    if (!command.empty() && command[0] == "--") {
      command.erase(command.begin());
      if (command.empty()) refuse("no command follows '--'. Is a shell variable unset?");
    }
    if (settings.port > highest_port) {
      refuse("--port is ", *settings.port, ", but must be at most ", highest_port, ".");
    }
    if (settings.layout.own_gpu && command.empty()) {
      refuse("--own_gpu changes a command's environment, so give one: --own_gpu -- COMMAND.");
    }
  } catch (const InputError& error) {
    settings.refusal = error.what();
  }
  return launch_tf_task(settings);
}

}  // namespace ringtrain
