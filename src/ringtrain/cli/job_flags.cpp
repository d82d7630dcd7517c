#include "ringtrain/cli/job_flags.h"

#include <algorithm>

#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/io/hub.h"
#include "ringtrain/train/training_run.h"

namespace ringtrain {
namespace {

// Without this check, train would report them as misspellings of its own flags.
void refuse_misplaced_flags(const Arguments& train_arguments) {
  Arguments names{"nodes", "ranks_per_node", "job_name", "dry_run", "wait"};
  for (const SettingKind& kind : setting_kinds()) names.push_back(kind.name);
  std::erase(names, "data_dir");
  for (const std::string& word : train_arguments) {
    const std::string flag = word.substr(0, word.find('='));
    if (flag.starts_with("--") &&
        std::ranges::count(names, replaced(flag.substr(2), '-', "_")) > 0) {
      refuse(flag, " is about the job, so it goes before 'train'.");
    }
  }
}

void refuse_missing_gpus(const JobRequest& job, const DeviceSettings& device) {
  if (device.device != DevicePreference::cuda && device.allreduce != Allreduce::nccl) return;
  if (device.device == DevicePreference::cpu)
    refuse("--allreduce=nccl needs GPUs, but this job is to use CPUs. Leave it out.");
  const bool gets_gpus =
      job.gpus_per_node > 0 || job.settings.value("exclusive") == "true" ||
      join(job.settings.list("sbatch_option"), " ").find("gpu") != std::string::npos;
  if (!gets_gpus) refuse("this run needs GPUs, but the job asks for none. Add --worker_gpu=N.");
}

}  // namespace

JobFlags::JobFlags(Flags& flags) {
  flags.group("Job size");
  flags.add("nodes", nodes_, {1, max_nodes}, "Number of nodes");
  flags.add("worker_gpu", worker_gpu_, {0, max_ranks_per_node}, "Number of GPUs per node")
      .by_default("0");
  flags.add("ranks_per_node", ranks_per_node_, {1, max_ranks_per_node}, "Number of ranks per node")
      .by_default("one per GPU, or 1");
  flags.group("Slurm");
  flags.add("job_name", job_name_, "Name of the job in squeue")
      .by_default("the name of the model or program");
  for (const SettingKind& kind : setting_kinds()) {
    flags.group(kind.name.starts_with("cloud_") ? "Vertex AI" : "Slurm");
    flags.add({.name = kind.name,
               .value_name = kind.form == SettingKind::boolean ? "" : "TEXT",
               .default_text = kind.default_value,
               .help = kind.help,
               .assign = [this, &kind](
                             const std::string& text) { settings_.emplace_back(kind.name, text); },
               .is_boolean = kind.form == SettingKind::boolean});
  }
}

SiteSettings JobFlags::settings() const {
  SiteSettings settings = SiteSettings::load();
  for (const auto& [name, value] : settings_) settings.set(name, value, "the command line");
  return settings;
}

int64_t JobFlags::ranks() const {
  return nodes_ * ranks_per_node_.value_or(std::max<int64_t>(worker_gpu_.value_or(0), 1));
}

Arguments JobFlags::with_data_dir(Arguments train_arguments) const {
  const std::string data_dir = settings().value("data_dir");
  if (!data_dir.empty() && !has_flag(train_arguments, "data_dir"))
    train_arguments.insert(train_arguments.begin(), "--data_dir=" + data_dir);
  return train_arguments;
}

void JobFlags::refuse_those_for_slurm(std::string_view fix) const {
  if (ranks_per_node_) refuse("--ranks_per_node is for Slurm. ", fix);
  for (const auto& [name, value] : settings_) {
    if (name != "data_dir" && !name.starts_with("cloud_"))
      refuse("--", name, " is for Slurm. ", fix);
  }
}

JobRequest JobFlags::request(std::optional<int64_t> worker_gpu) const {
  JobRequest request{
      .name = job_name_,
      .nodes = nodes_,
      .ranks_per_node = ranks_per_node_.value_or(std::max<int64_t>(worker_gpu.value_or(0), 1)),
      .gpus_per_node = worker_gpu.value_or(0),
      .settings = settings()};
  const bool type_given = std::ranges::any_of(settings_, [](const auto& setting) {
    return setting.first == "gpu_type" && !setting.second.empty();
  });
  if (type_given && request.gpus_per_node == 0) {
    refuse("--gpu_type has no effect without GPUs. Add --worker_gpu=N, or leave it out.");
  }
  return request;
}

JobRequest JobFlags::command_job(const Arguments& command) const {
  if (command.empty()) refuse("a command must follow --.");
  JobRequest job = request(worker_gpu_);
  job.command = command;
  if (job.name.empty()) job.name = Path(command[0]).filename();
  return job;
}

JobRequest JobFlags::training_job(const Arguments& train_arguments) const {
  refuse_misplaced_flags(train_arguments);
  TrainSettings training = parse_train_flags(with_data_dir(train_arguments));
  if (worker_gpu_ && training.worker_gpu && worker_gpu_ != training.worker_gpu) {
    refuse("--worker_gpu is ", *worker_gpu_, " before 'train' but ", *training.worker_gpu,
           " after it. Give it once.");
  }
  const std::optional<int64_t> worker_gpu = worker_gpu_ ? worker_gpu_ : training.worker_gpu;
  JobRequest job = request(worker_gpu);
  if (job.gpus_per_node > 0 && job.ranks_per_node != job.gpus_per_node) {
    refuse("--ranks_per_node=", job.ranks_per_node, ", but --worker_gpu=", job.gpus_per_node,
           ", and each rank drives one GPU. Leave --ranks_per_node out.");
  }
  refuse_missing_gpus(job, training.device);
  load_own_definitions(training);
  check_training(training);

  job.command = {job.settings.value("container").empty() ? this_program() : "ringtrain", "train"};
  job.inputs = {training.data.data_dir, training.data.tmp_dir, training.usr_dir,
                training.warm_start_from, training.data.tokenizer};
  if (training.pretrained) {
    job.inputs.push_back(exists(Path(training.pretrained_name)) ? training.pretrained->folder
                                                                : hub_cache());
  }
  job.command.insert(job.command.end(), train_arguments.begin(), train_arguments.end());
  // Where Slurm does not isolate GPUs, `auto` would take those of other jobs.
  if (worker_gpu == 0 && training.device.device == DevicePreference::automatic) {
    job.command.emplace_back("--device=cpu");
  }
  job.resumable = true;
  job.output_dir = training.output_dir;
  if (job.name.empty()) job.name = training.model;
  return job;
}

}  // namespace ringtrain
