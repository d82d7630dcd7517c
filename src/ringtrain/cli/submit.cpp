#include <iostream>

#include "ringtrain/cli/cloud_flags.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/job_flags.h"
#include "ringtrain/cluster/slurm/slurm_job.h"
#include "ringtrain/core/log.h"

namespace ringtrain {
namespace {

int wait_and_report(const SlurmJob& job) {
  Log log;
  log.info("waiting for it. Ctrl-C ends only the waiting; 'scancel ", job.id, "' ends the job.");
  const JobOutcome outcome = wait_for(job);
  // After a failure, the cause comes before many lines of the launcher's own messages.
  const std::string tail = last_lines(job.log, outcome.exit_code == exit_done ? 5 : 30);
  log.info("job ", job.id, " ended as ", outcome.state, tail.empty() ? "" : ". Its log ends:\n",
           tail);
  return outcome.exit_code;
}

}  // namespace

int submit_command(const Arguments& arguments) {
  Flags flags(
      "submit",
      "Checks a job and submits it to Slurm. Settings files can change the defaults below; "
      "'ringtrain settings' shows them.",
      "ringtrain submit --nodes=2 --worker_gpu=4 --time=4:00:00 \\\n"
      "    train --problem=translate_text --model=transformer --data_dir=data --output_dir=run");
  JobFlags job_flags(flags);
  CloudFlags cloud(flags, job_flags);
  Path output_dir;
  bool resumable = false;
  bool dry_run = false;
  bool wait = false;
  Arguments rest;
  flags.group("Submitting");
  flags.add("output_dir", output_dir, "Folder for the job's log and batch script")
      .by_default("train's --output_dir, or the current folder");
  flags.add("resumable", resumable,
            "Requeue COMMAND when it stops; it must handle SIGUSR1 as train does");
  flags.add("dry_run", dry_run, "Print the batch script instead of submitting it");
  flags.add("wait", wait, "Wait for the job to end, and exit with its exit code");
  flags.take_rest(rest, "train FLAGS..., tune FLAGS..., or -- COMMAND...");
  flags.parse(arguments);

  if (rest.empty() || (rest[0] != "train" && rest[0] != "tune" && rest[0] != "--")) {
    refuse("say what to submit after the flags: 'train FLAGS...', or '-- COMMAND...'",
           rest.empty() ? "." : concat(" as in -- ", rest[0]));
  }
  const Arguments words(rest.begin() + 1, rest.end());
  Arguments merged(arguments.begin(), arguments.end() - std::ssize(rest));
  merged.insert(merged.end(), words.begin(), words.end());
  const bool on_cloud = cloud.is_wanted() || (rest[0] != "--" && has_flag(words, "cloud_mlengine"));
  if (on_cloud && (wait || resumable))
    refuse(wait ? "--wait" : "--resumable", " is for Slurm. Leave it out.");
  if (rest[0] == "tune" || (rest[0] == "train" && has_flag(words, "hparams_range"))) {
    if (!on_cloud) merged.insert(merged.begin(), {"--slurm", "--nowait"});
    return tune_command(merged);
  }
  if (on_cloud && rest[0] == "train") return train_command(merged);
  if (on_cloud) {
    job_flags.refuse_those_for_slurm("Leave it out.");
    return send_or_print(cloud.command_job(words, output_dir), dry_run);
  }

  JobRequest request =
      rest[0] == "train" ? job_flags.training_job(words) : job_flags.command_job(words);
  if (flags.was_given("resumable")) request.resumable = resumable;
  if (!output_dir.empty()) request.output_dir = output_dir;

  const BatchScript script(request);
  if (dry_run) {
    std::cout << script.text();
    return exit_done;
  }
  const SlurmJob job = submit(script);
  std::cout << "Submitted job " << job.id << "\nLog: " << job.log.string()
            << "\nScript: " << job.script.string() << '\n'
            << std::flush;
  return wait ? wait_and_report(job) : exit_done;
}

}  // namespace ringtrain
