#include <iostream>

#include "ringtrain/cli/cloud_flags.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/job/self_launch.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/tpu/tpu_training.h"
#include "ringtrain/train/setup/run_hparams.h"
#include "ringtrain/train/training_run.h"
#include "ringtrain/usr/settings_files.h"
#include "ringtrain/usr/usr_dir.h"

namespace ringtrain {
namespace {

int start_own_ranks(const TrainSettings& settings, int64_t ranks, const StopSignals& signals) {
  Arguments command{this_program(), "train"};
  command.insert(command.end(), settings.arguments.begin(), settings.arguments.end());
  return supervise_under_mpirun(ranks, command, signals);
}

void check_worker_gpu(int64_t wanted, Communicator& communicator) {
  communicator.together("checking --worker_gpu", [&] {
    if (wanted == 0 || wanted == communicator.local_size()) return;
    refuse("--worker_gpu=", wanted, ", but the launcher started ",
           counted(communicator.local_size(), "rank"),
           " on this node. Each rank drives one GPU: make them agree, or leave the flag out.");
  });
}

void find_pretrained(TrainSettings& settings, Communicator& communicator) {
  Log log(communicator.rank() == 0);
  const Pretrained found =
      Pretrained::find(settings.pretrained_name, settings.data.download, communicator, log);
  communicator.together("checking --model", [&] { adopt_pretrained(settings, found); });
}

/// `own_ranks` is the number that --worker_gpu would start, or zero under a launcher.
int dry_run(const TrainSettings& settings, int64_t own_ranks, Communicator& communicator) {
  Log silent(false);
  const OpenDevice device = open_unchecked_device(settings.device, communicator, silent);
  const DeviceInfo& info = device.backend->info();
  const RankLayout layout{own_ranks > 0 ? own_ranks : communicator.size(),
                          own_ranks > 0 ? own_ranks : communicator.local_size(), !info.host_memory};
  on_first_rank(communicator, "checking the run", [&] {
    keeping_alive(communicator, [&] {
      const MemoryCheck memory(settings, check_training(settings), layout,
                               memory_limit_here(info, layout.ranks_per_node));
      const bool would_start = memory.state_fits();
      std::cout << memory.report() << '\n' << std::flush;
      if (!would_start) refuse("train would refuse this run here, for lack of memory.");
    });
  });
  return exit_done;
}

int train_and_print(const TrainSettings& settings, Communicator& communicator,
                    const StopSignals& signals, const ExternalDevices* external = nullptr) {
  const std::optional<Measurement> result = train(settings, communicator, signals, external);
  if (result && communicator.rank() == 0) std::cout << result->text() << '\n';
  return result ? exit_done : signals.exit_code_after_stop();
}

int train_on_tpu(TrainSettings& settings, Communicator& communicator, const StopSignals& signals) {
  communicator.together("checking --use_tpu", [&] {
    if (communicator.size() == 1) return;
    refuse("--use_tpu takes no launcher, because one process drives all devices of its host. ",
           "Start the command once on each host.");
  });
  if (settings.dry_run) {
    load_own_definitions(settings);
    check_training(settings);
    std::cout << "The flags and the data are valid. JAX and the TPU's memory were not checked.\n";
    return exit_done;
  }
  return run_on_tpu_hosts(settings, signals, [&](const ExternalDevices& devices) {
    load_own_definitions(settings);
    return train_and_print(settings, communicator, signals, &devices);
  });
}

int train_on_cloud(const Arguments& arguments) {
  Flags flags("train --cloud_mlengine",
              "Trains a model on Vertex AI. It also takes the flags of 'ringtrain train'.",
              "ringtrain train --cloud_mlengine --worker_gpu=4 --problem=translate_text \\\n"
              "    --model=transformer --data_dir=gs://bucket/data --output_dir=gs://bucket/run");
  JobFlags job_flags(flags);
  CloudFlags cloud(flags, job_flags);
  bool dry_run = false;
  Arguments train_arguments;
  flags.add("dry_run", dry_run, "Print the job instead of submitting it");
  flags.pass_on_others(train_arguments);
  flags.parse(arguments);
  if (!cloud.is_wanted()) refuse("leave out --cloud_mlengine to train here.");
  job_flags.refuse_those_for_slurm("Leave it out.", /*on_cloud=*/true);
  return send_or_print(cloud.training_job(train_arguments), dry_run);
}

}  // namespace

int train_command(const Arguments& arguments) {
  if (has_flag(arguments, "hparams_range")) return tune_command(arguments);
  if (has_flag(arguments, "cloud_mlengine")) return train_on_cloud(arguments);
  const StopSignals signals;  // Installed first, so that a signal during set-up is not lost.
  TrainSettings settings;
  const auto parse = [&] { settings = parse_train_flags(arguments); };
  return run_on_every_rank(
      parse, settings.device.stall_timeout, [&](Communicator& communicator) -> int {
        if (settings.use_tpu) return train_on_tpu(settings, communicator, signals);
        const int64_t ranks = settings.worker_gpu.value_or(0);
        const bool starts_ranks = detect_launcher().kind == LauncherKind::none && ranks > 1;
        if (starts_ranks && !settings.dry_run) return start_own_ranks(settings, ranks, signals);
        if (!starts_ranks) check_worker_gpu(ranks, communicator);
        load_usr_dir(settings.usr_dir, communicator);
        if (!settings.pretrained_name.empty()) find_pretrained(settings, communicator);
        communicator.together("reading the set", [&] { register_if_file(settings.hparams_set); });
        if (settings.dry_run) return dry_run(settings, starts_ranks ? ranks : 0, communicator);
        return train_and_print(settings, communicator, signals);
      });
}

}  // namespace ringtrain
