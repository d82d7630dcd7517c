#include <iostream>

#include "ringtrain/checkpoint/averaging.h"
#include "ringtrain/cli/commands.h"

namespace ringtrain {

int average_command(const Arguments& arguments) {
  Path model_dir;
  Path output_dir;
  int64_t count = 8;
  Flags flags(
      "average", "Averages the weights of a run's last checkpoints, and prints the result's path.",
      "ringtrain average --output_dir=run --n=5\n  ringtrain decode --output_dir=run/average ...");
  flags.add("output_dir", output_dir,
            "Output folder of a training run; the result goes to its subfolder average/");
  flags.add("model_dir", model_dir,
            "Output folder of the run instead; the result then goes to --output_dir");
  flags.add("n", count, 1, "Number of checkpoints to average").alias("--num_last_checkpoints");
  flags.parse(arguments);
  if (model_dir.empty() && output_dir.empty()) refuse("give the run's folder as --output_dir.");

  const Path run = model_dir.empty() ? output_dir : model_dir;
  const bool both = !model_dir.empty() && !output_dir.empty();
  Log log;
  std::cout << average_checkpoints(run, count, both ? output_dir : run / "average", log).string()
            << '\n';
  return exit_done;
}

}  // namespace ringtrain
