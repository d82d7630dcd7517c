#include <algorithm>
#include <iostream>

#include "ringtrain/cli/cloud_flags.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/job_flags.h"
#include "ringtrain/cluster/slurm/job_command.h"
#include "ringtrain/cluster/slurm/job_record.h"
#include "ringtrain/cluster/slurm/submission.h"
#include "ringtrain/core/log.h"

namespace ringtrain {
namespace {

int wait_and_report(const SlurmJob& job, const BatchScript& script) {
  Log log;
  log.info("waiting for it. Ctrl-C ends only the waiting; 'scancel ", job.id, "' ends the job.");
  const JobOutcome outcome = wait_for(job, log);
  // With sbatch's --error, the cause of a failure is not in the usual log.
  const auto record = JobRecord::read(job.folder, outcome.id);
  const bool has_error_log = record && !record->log.empty() && outcome.exit_code != exit_done;
  // After a failure, the cause comes before many lines of the launcher's own messages.
  const std::string tail = last_lines(has_error_log ? record->log : script.log_path(outcome.id),
                                      outcome.exit_code == exit_done ? 5 : 30);
  const bool is_unknown = outcome.state == "UNKNOWN";
  log.info("job ", outcome.id,
           is_unknown ? " left no record of its end, and Slurm has forgotten it"
                      : " ended as " + outcome.state,
           tail.empty() ? "" : ". Its log ends:\n", tail);
  return outcome.exit_code;
}

int submit_or_print(const JobRequest& request, bool dry_run, bool wait) {
  const BatchScript script(request);
  if (const Path folder = output_dir_in(request.command); depends_on_array_task(folder)) {
    if (script.is_array()) {
      Log().info("each task of the array writes to ", folder.string(), ", where %a is its index.");
    } else {
      Log().warn("%a in --output_dir stays as it is, because this job has no --array.");
    }
  }
  const std::string program = Path(request.command[0]).filename();
  if (std::ranges::count(Arguments{"srun", "mpirun", "mpiexec", "torchrun"}, program) > 0) {
    Log().warn("the job starts ", program, " once for each rank. A command gets its ranks and ",
               "torchrun's variables from submit, so it needs no launcher of its own.");
  }
  if (dry_run) {
    std::cout << script.text();
    return exit_done;
  }
  const SlurmJob job = submit(script);
  std::cout << "Submitted job " << job.id
            << "\nLog: " << script.log_path(job.is_array ? "*" : job.id).string()
            << "\nScript: " << script.kept_path(job.id).string() << '\n'
            << std::flush;
  return wait ? wait_and_report(job, script) : exit_done;
}

}  // namespace

int submit_command(const Arguments& arguments) {
  Flags flags(
      "submit",
      "Checks a job and submits it to Slurm. Settings files can change the defaults below; "
      "'ringtrain settings' shows them. It also takes sbatch's own options, such as "
      "--gpus-per-node, --array, --constraint and --dependency.",
      "ringtrain submit --nodes=2 --worker_gpu=4 --time=4:00:00 \\\n"
      "    train --problem=translate_text --model=transformer --data_dir=data --output_dir=run");
  JobFlags job_flags(flags);
  CloudFlags cloud(flags, job_flags);
  Path output_dir;
  bool resumable = false;
  double silence_timeout = 0;
  bool dry_run = false;
  bool wait = false;
  Arguments rest;
  flags.group("Submitting");
  flags.add("output_dir", output_dir, "Folder for the job's log and batch script")
      .by_default("train's --output_dir, or the current folder");
  flags.add("resumable", resumable,
            "Requeue COMMAND when it stops; it must handle SIGUSR1 as train does");
  flags.add("silence_timeout", silence_timeout, 0,
            "End COMMAND if no task prints anything for this many seconds; 0 means never");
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
  if (!on_cloud && !cloud.tpu_flags().empty()) refuse_tpu_on_slurm();
  if (on_cloud && (wait || resumable))
    refuse(wait ? "--wait" : "--resumable", " is for Slurm. Leave it out.");
  if (flags.was_given("silence_timeout") && (on_cloud || rest[0] != "--")) {
    refuse("--silence_timeout is for '-- COMMAND' on Slurm. train has a watchdog of its own, ",
           "which its flag --stall_timeout sets.");
  }
  if (rest[0] == "tune" || (rest[0] == "train" && has_flag(words, "hparams_range"))) {
    if (!on_cloud) merged.insert(merged.begin(), {"--slurm", "--nowait"});
    return tune_command(merged);
  }
  if (on_cloud && rest[0] == "train") return train_command(merged);
  if (on_cloud) {
    job_flags.refuse_those_for_slurm("Leave it out.", /*on_cloud=*/true);
    return send_or_print(cloud.command_job(words, output_dir), dry_run);
  }

  JobRequest request =
      rest[0] == "train" ? job_flags.training_job(words, Log()) : job_flags.command_job(words);
  if (flags.was_given("resumable")) request.resumable = resumable;
  if (!output_dir.empty()) request.output_dir = output_dir;
  if (silence_timeout > 0) request.exec_flags = {"--silence_timeout=" + shortest(silence_timeout)};

  return submit_or_print(request, dry_run, wait);
}

}  // namespace ringtrain
