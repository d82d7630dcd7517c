#include "ringtrain/cli/trial_commands.h"

#include "ringtrain/core/quoting.h"
#include "ringtrain/core/text.h"
#include "ringtrain/tune/curves.h"

namespace ringtrain {

Arguments training_trial(Arguments train_arguments, const Trial& trial, const Path& folder) {
  if (!trial.hparams.empty()) train_arguments.push_back("--hparams=" + trial.assignments());
  train_arguments.push_back("--output_dir=" + folder.string());
  return train_arguments;
}

Arguments command_trial(const Arguments& command, const Trial& trial, const Path& folder) {
  // Programs that were written for Vertex AI read the last three variables.
  Arguments words{"env",
                  concat("RINGTRAIN_TRIAL_ID=", trial.id),
                  "RINGTRAIN_TRIAL_DIR=" + folder.string(),
                  concat("CLOUD_ML_TRIAL_ID=", trial.id),
                  "CLOUD_ML_HP_METRIC_FILE=" + (folder / Curves::hypertune_file).string(),
                  "AIP_TENSORBOARD_LOG_DIR=" + folder.string()};
  for (const std::string& word : command) {
    words.push_back(
        replaced(replaced(word, "{trial_id}", concat(trial.id)), "{trial_dir}", folder.string()));
  }
  for (const auto& [name, value] : trial.hparams)
    words.push_back(concat("--", name, '=', to_string(value)));
  return words;
}

}  // namespace ringtrain
