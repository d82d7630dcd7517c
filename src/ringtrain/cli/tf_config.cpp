#include "ringtrain/cli/commands.h"
#include "ringtrain/cluster/launch/tf_launch.h"

namespace ringtrain {

int tf_config_command(const Arguments& arguments) {
  TfLaunchSettings settings;
  Flags flags("tf-config",
              "Prints this task's TF_CONFIG, or runs a command with it set. Every task of the job "
              "must call it.",
              "srun --nodes=2 --ntasks-per-node=2 ringtrain tf-config --ps=1 -- python3 train.py");
  flags.add("ps", settings.layout.parameter_servers, 0,
            "Number of tasks that are parameter servers");
  flags.add("evaluator", settings.layout.evaluator, "Make the last task the evaluator");
  flags
      .add("port", settings.port, 1024,
           "Port of the first task on each host; the other tasks take the next free ports")
      .by_default("from 24000 up, depending on the job");
  flags.add("own_gpu", settings.layout.own_gpu,
            "Set CUDA_VISIBLE_DEVICES to one GPU that no other task uses");
  flags.add("hosts", settings.hosts, "Hosts on which to look for rank 0, as in n[01-04]")
      .by_default("the nodes of the Slurm job");
  flags.add("stall_timeout", settings.stall_timeout, 0,
            "Seconds to wait for the other tasks; 0 means no limit");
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
