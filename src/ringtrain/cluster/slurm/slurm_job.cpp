#include "ringtrain/cluster/slurm/slurm_job.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"
#include "ringtrain/core/log.h"

namespace ringtrain {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return text.starts_with(start); });
}

// A job inherits its submitter's environment. If the submitter is itself in a job, such as an
// interactive shell, the new job's launcher would use the old job's CPUs, memory and ranks.
Arguments outside_this_job() {
  if (!environment("SLURM_JOB_ID")) return {};
  Arguments prefix{"env"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable(*entry);
    if (starts_with_any(variable,
                        {"SLURM_", "SRUN_CPUS_PER_TASK=", "PMI_", "PMIX_", "OMPI_COMM_"}) &&
        !starts_with_any(variable, {"SLURM_CONF", "SLURM_JWT=", "SLURM_CLUSTERS=", "PMIX_MCA_"})) {
      prefix.insert(prefix.end(), {"-u", std::string(variable.substr(0, variable.find('=')))});
    }
  }
  return prefix;
}

ProcessResult sbatch(const BatchScript& script, const Arguments& extra_arguments) {
  Arguments command = outside_this_job();
  command.emplace_back("sbatch");
  std::ranges::copy(script.options(), std::back_inserter(command));
  command.insert(command.end(), extra_arguments.begin(), extra_arguments.end());
  return run_to_completion(command);
}

void check_before_queueing(const BatchScript& script) {
  if (!find_program("sbatch")) {
    refuse("there is no sbatch here. Submit from a login node of a Slurm cluster; --dry_run ",
           "prints the script anywhere.");
  }
  if (const auto preflight = run_to_completion({"bash", "-c", script.preflight()});
      preflight.status != 0) {
    refuse(
        "the job would fail as it starts, so it was not queued:\n", trim(preflight.errors),
        "\nIf only the compute nodes have what is missing, pipe --dry_run's script into sbatch.");
  }
}

// Without this test, sbatch queues a job for more nodes than exist, and it waits for ever. The test
// also finds limits on CPUs that sinfo does not show, such as a partition's MaxCPUsPerNode.
void fit_to_cluster(BatchScript& script) {
  while (true) {
    const ProcessResult test = sbatch(script, {"--test-only", "--wrap=true"});
    if (test.status == 0) return;
    if (script.lower_default_cpus()) continue;
    refuse("Slurm would not run this job:\n", trim(test.errors), "\nIt asks for ",
           join(script.options(), " "),
           "\nsinfo -o '%P %l %D %c %m %G' shows what each partition has.");
  }
}

// The value after " NAME=" in scontrol's record, whose first line is the user's name for the job.
std::string field(const std::string& record, const std::string& name) {
  const size_t found = record.find(concat(' ', name, '='), record.find("\n   UserId="));
  if (found == std::string::npos) return "";
  const size_t start = found + name.size() + 2;
  return record.substr(start, record.find_first_of(" \n", start) - start);
}

// `exit_status` is "CODE:SIGNAL".
std::optional<JobOutcome> outcome_in(const std::string& state, const std::string& exit_status) {
  if (state == "COMPLETED") return JobOutcome{state, exit_done};
  if (!starts_with_any(state, {"FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY",
                               "PREEMPTED", "BOOT_FAIL", "DEADLINE"})) {
    return std::nullopt;
  }
  const int64_t code = parse_integer(exit_status.substr(0, exit_status.find(':'))).value_or(0);
  return JobOutcome{state, state == "FAILED" && code != 0 ? static_cast<int>(code) : exit_failed};
}

ProcessResult ask_about(const SlurmJob& job, Arguments command) {
  if (!job.cluster.empty()) command.insert(command.begin() + 1, "--clusters=" + job.cluster);
  return run_to_completion(command);
}

}  // namespace

SlurmJob SlurmJob::of_handle(const std::string& handle) {
  const size_t mark = handle.find(';');
  return {handle.substr(0, mark), mark == std::string::npos ? "" : handle.substr(mark + 1)};
}

SlurmJob submit(BatchScript script) {
  check_before_queueing(script);
  fit_to_cluster(script);
  make_folder(script.output_dir());
  // The kept script is named after the job, which has no id yet.
  const AtomicFile draft(script.output_dir() / "slurm.sbatch");
  write_file(draft.temporary(), script.text());
  const ProcessResult result = sbatch(script, {"--parsable", draft.temporary()});
  if (result.status != 0) refuse("Slurm did not take the job:\n", trim(result.errors));
  if (const auto remarks = trim(result.errors); !remarks.empty()) print_diagnostic(remarks);

  // A site may print a banner before the job's id.
  SlurmJob job = SlurmJob::of_handle(split(trim(result.output), '\n').back());
  if (!parse_integer(job.id)) {
    fail("sbatch answered '", trim(result.output), "' in place of a job id. See whether squeue ",
         "lists the job.");
  }
  job.script = script.output_dir() / concat("slurm-", job.id, ".sbatch");
  job.log = script.log_path(job.id);
  std::filesystem::rename(draft.temporary(), job.script);
  return job;
}

std::optional<JobOutcome> outcome_of(const SlurmJob& job) {
  const ProcessResult record = ask_about(job, {"scontrol", "show", "job", job.id});
  if (record.status == 0) {
    return outcome_in(field(record.output, "JobState"), field(record.output, "ExitCode"));
  }
  if (record.errors.find("Invalid job id") == std::string::npos) return std::nullopt;

  // The controller forgets a job some minutes after its end. Not every cluster has accounting.
  const ProcessResult account =
      ask_about(job, {"sacct", "--jobs=" + job.id, "--allocations", "--noheader", "--parsable2",
                      "--format=state,exitcode"});
  const Arguments columns = split(trim(account.output), '|');
  const auto outcome = columns.size() == 2 ? outcome_in(columns[0], columns[1]) : std::nullopt;
  return outcome.value_or(JobOutcome{"UNKNOWN", exit_failed});
}

void cancel(const SlurmJob& job) { ask_about(job, {"scancel", job.id}); }

JobOutcome wait_for(const SlurmJob& job) {
  using namespace std::chrono_literals;
  // All users share Slurm's controller, so the polling slows down as the job gets older.
  for (std::chrono::milliseconds pause = 250ms;; pause = std::min(pause * 6 / 5, 30'000ms)) {
    if (const auto outcome = outcome_of(job)) return *outcome;
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace ringtrain
