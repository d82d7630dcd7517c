#include "ringtrain/cli/cloud_flags.h"

#include <cmath>
#include <iostream>

#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/cluster/time_limit.h"
#include "ringtrain/train/setup/experiment.h"

namespace ringtrain {
namespace {

void require_bucket(std::string_view flag, const Path& path) {
  if (path.empty() || is_in_bucket(path)) return;
  refuse("--", flag, " is ", path.string(),
         ", which Vertex AI cannot see. Copy it to a bucket, and give its gs:// path.");
}

}  // namespace

CloudFlags::CloudFlags(Flags& flags, const JobFlags& job_flags) : job_flags_(job_flags) {
  flags.group("Vertex AI");
  flags.add("cloud_mlengine", wanted_, "Run on Vertex AI, using gcloud");
  flags.add("cloud_mlengine_master_type", machine_type_, "Machine type")
      .by_default("chosen from --worker_gpu and --cloud_gpu_type");
  flags.add("use_tpu", tpu_, "Use a TPU instead of GPUs");
  flags.add("tpu_num_shards", tpu_devices_, 1, "Number of TPU devices, on all hosts together")
      .by_default("those of one machine");
}

bool CloudFlags::is_wanted() const {
  if (!wanted_ && !machine_type_.empty())
    refuse("--cloud_mlengine_master_type has no effect without --cloud_mlengine.");
  return wanted_;
}

Arguments CloudFlags::tpu_flags() const {
  if (!tpu_ && tpu_devices_) refuse("--tpu_num_shards has no effect without --use_tpu.");
  if (!tpu_) return {};
  if (!tpu_devices_) return {"--use_tpu"};
  return {"--use_tpu", concat("--tpu_num_shards=", *tpu_devices_)};
}

VertexJob CloudFlags::job(int64_t gpus, bool for_ringtrain) const {
  const bool tpu = !tpu_flags().empty();
  if (job_flags_.nodes() > 1)
    refuse("a job for Vertex AI has one machine. Leave out --nodes, and raise ",
           tpu ? "--tpu_num_shards." : "--worker_gpu.");
  const SiteSettings settings = job_flags_.settings();
  const auto timeout = seconds_in_time_limit(job_flags_.given_time());
  if (timeout && std::isinf(*timeout)) {
    refuse("a job for Vertex AI always has a time limit. Give a long one, as in --time=28-0.");
  }
  return {.name = job_flags_.job_name(),
          .machine = VertexMachine::choose({machine_type_, settings.value("cloud_gpu_type"), gpus,
                                            tpu, for_ringtrain, tpu_devices_}),
          .settings = settings,
          .timeout = timeout};
}

VertexJob CloudFlags::training_job(const Arguments& train_arguments) const {
  Arguments arguments = job_flags_.with_data_dir(train_arguments);
  if (tpu_) arguments.emplace_back("--use_tpu");
  TrainSettings training = parse_train_flags(arguments);
  if (!training.pretrained_name.empty())
    refuse("--pretrained is not supported on Vertex AI. Use Slurm, or train here.");
  const int64_t default_gpus = tpu_ ? 0 : 1;  // As in tensor2tensor
  const int64_t gpus = job_flags_.worker_gpu().value_or(training.worker_gpu.value_or(default_gpus));
  VertexJob vertex = job(gpus, true);
  require_bucket("data_dir", training.data.data_dir);
  require_bucket("output_dir", training.output_dir);
  require_bucket("warm_start_from", training.warm_start_from);
  for (const auto& [flag, path] : training.data.raw_files()) require_bucket(flag, path);
  if (is_in_bucket(training.usr_dir))
    refuse(
        "give --t2t_usr_dir as a folder here: it is checked, and then copied beside the output.");
  load_own_definitions(training);
  resolve_hparams(training);

  if (vertex.name.empty()) vertex.name = concat(training.model, '_', training.problem);
  vertex.output_dir = training.output_dir;
  vertex.command = {"ringtrain", "train"};
  vertex.command.insert(vertex.command.end(), arguments.begin(), arguments.end());
  if (!tpu_) vertex.command.push_back(concat("--worker_gpu=", gpus));
  // These override the earlier flags, because the last value of a repeated flag is used.
  const auto upload = [&](const char* flag, const Path& path, const char* name) {
    vertex.command.push_back(
        concat("--", flag, '=',
               vertex.uploads.emplace_back(absolute(path), training.output_dir / name).second));
  };
  if (!training.usr_dir.empty()) upload("t2t_usr_dir", training.usr_dir, "usr_dir");
  if (training.hparams_set.ends_with(".json"))
    upload("hparams_set", training.hparams_set, "hparams_set.json");
  return vertex;
}

VertexJob CloudFlags::command_job(const Arguments& command, const Path& output_dir) const {
  if (command.empty()) refuse("a command must follow --.");
  require_bucket("output_dir", output_dir);
  VertexJob vertex = job(job_flags_.worker_gpu().value_or(0), false);
  if (vertex.name.empty()) vertex.name = Path(command[0]).filename();
  vertex.command = command;
  vertex.output_dir = output_dir;
  return vertex;
}

int send_or_print(const VertexJob& job, bool dry_run) {
  std::cout << (dry_run ? job.json() + '\n' : job.send());
  if (dry_run && job.settings.value("cloud_image").empty())
    Log().warn("IMAGE stands for the setting cloud_image, which is not set.");
  return exit_done;
}

}  // namespace ringtrain
