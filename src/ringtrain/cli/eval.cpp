#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/train/evaluation.h"
#include "ringtrain/usr/usr_dir.h"

namespace ringtrain {

int eval_command(const Arguments& arguments) {
  EvalSettings settings;
  Path usr_dir;
  bool json = false;
  Flags flags("eval",
              "Evaluates a run's newest checkpoint, or a pretrained model, on the whole dev set.",
              "ringtrain eval --output_dir=run --json");
  const auto chosen_model = add_model_flags(flags);
  add_usr_dir_flag(flags, usr_dir);
  flags.group("Evaluation");
  flags.add("data_dir", settings.data_dir, "Folder of the data set").by_default("as in training");
  flags.add("problem", settings.problem, "Data set in that folder")
      .by_default("as in training, or languagemodel_documents");
  flags.add("hparams", settings.hparams,
            "Changes to sequence_length, attend_across_documents or batch_size");
  flags.add("eval_steps", settings.eval_steps, 1, "Number of global batches to evaluate")
      .by_default("the whole dev set");
  flags.add("json", json, "Print the result as one JSON object, like a line of metrics.jsonl");
  add_device_flags(flags, settings.device, "as in training");
  add_strategy_flags(flags, settings.device);

  const auto parse = [&] {
    flags.parse(arguments);
    settings.model = chosen_model();
    if (settings.data_dir.empty() && !settings.model.pretrained.empty()) {
      settings.data_dir = environment("RINGTRAIN_DATA_DIR").value_or("");
    }
  };
  return run_on_every_rank(parse, settings.device.stall_timeout, [&](Communicator& communicator) {
    load_usr_dir(usr_dir, communicator);
    const Measurement result = evaluate_checkpoint(settings, communicator);
    if (communicator.rank() == 0) std::cout << (json ? result.json() : result.text()) << '\n';
    return exit_done;
  });
}

}  // namespace ringtrain
