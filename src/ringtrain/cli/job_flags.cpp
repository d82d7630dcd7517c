#include "ringtrain/cli/job_flags.h"

#include <algorithm>

#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/cluster/slurm/job_command.h"
#include "ringtrain/cluster/slurm/job_memory.h"
#include "ringtrain/cluster/slurm/numa_advice.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/io/hub.h"
#include "ringtrain/train/training_run.h"

namespace ringtrain {
namespace {

// Each stands for --sbatch_option=--NAME=VALUE. That setting refuses the last few, with the reason.
constexpr std::string_view other_sbatch_options =
    "array begin clusters comment constraint cpus-per-gpu deadline dependency distribution error "
    "exclude export gpu-bind gres-flags hint licenses mail-type mail-user mem-per-cpu mem-per-gpu "
    "nice "
    "nodelist open-mode reservation signal switches time-min tmp wckey "
    "chdir gpus-per-task output wrap";

void add_letter(Flags::Flag& flag) {
  static const std::map<std::string, const char*> letters{
      {"account", "-A"},    {"array", "-a"},         {"chdir", "-D"},      {"clusters", "-M"},
      {"constraint", "-C"}, {"cpus_per_task", "-c"}, {"dependency", "-d"}, {"error", "-e"},
      {"exclude", "-x"},    {"licenses", "-L"},      {"nodelist", "-w"},   {"output", "-o"},
      {"partition", "-p"},  {"qos", "-q"},           {"time", "-t"}};
  if (const auto found = letters.find(flag.name); found != letters.end()) flag.alias(found->second);
}

// Without this check, train would report them as misspellings of its own flags.
void refuse_misplaced_flags(const Arguments& train_arguments) {
  Arguments names = split(replaced(other_sbatch_options, '-', "_"), ' ');
  std::erase(names, "output");  // That is more likely a slip for --output_dir.
  names.insert(names.end(), {"nodes", "ranks_per_node", "ntasks", "ntasks_per_node", "gpus",
                             "gpus_per_node", "gres", "job_name", "dry_run", "wait"});
  for (const SettingKind& kind : setting_kinds()) {
    if (!kind.is_threshold()) names.push_back(kind.name);
  }
  std::erase(names, "data_dir");
  for (const std::string& word : train_arguments) {
    const std::string flag = word.substr(0, word.find('='));
    if (flag.starts_with("--") &&
        std::ranges::count(names, replaced(flag.substr(2), '-', "_")) > 0) {
      refuse(flag, " is about the job, so it goes before 'train'.");
    }
  }
}

bool asks_for_gpus(const JobRequest& job) {
  return job.gpus_per_node > 0 ||
         join(job.settings.list("sbatch_option"), " ").find("gpu") != std::string::npos;
}

/// A whole node comes with its GPUs, if it has any.
bool may_get_gpus(const JobRequest& job) {
  return asks_for_gpus(job) || job.settings.value("exclusive") == "true";
}

void refuse_missing_gpus(const JobRequest& job, const DeviceSettings& device) {
  if (device.device != DevicePreference::cuda && device.allreduce != Allreduce::nccl) return;
  if (device.device == DevicePreference::cpu)
    refuse("--allreduce=nccl needs GPUs, but this job is to use CPUs. Leave it out.");
  if (!may_get_gpus(job))
    refuse("this run needs GPUs, but the job asks for none. Add --worker_gpu=N.");
}

void check_memory(const JobRequest& job, const TrainSettings& training, const RunOutline& outline,
                  Log& log) {
  const DevicePreference device = training.device.device;
  const bool on_gpus = device == DevicePreference::cuda ||
                       (device == DevicePreference::automatic && asks_for_gpus(job));
  const bool is_certain = on_gpus || device == DevicePreference::cpu || !may_get_gpus(job);
  const std::optional<MemoryLimit> limit = memory_limit_of(job, on_gpus);
  const MemoryCheck memory(training, outline,
                           {job.nodes * job.ranks_per_node, job.ranks_per_node, on_gpus}, limit);
  // The flags give a vocabulary's size, but not an image's.
  const bool has_sizes =
      !outline.features_are_guessed || std::holds_alternative<TextFeatures>(outline.features);
  if (is_certain && has_sizes) memory.refuse_oversized_state();
  log.info(memory.report(), limit     ? ""
                            : on_gpus ? "\nGive --gpu_memory to have it checked."
                                      : "\nGive --mem to have it checked.");
}

}  // namespace

void refuse_tpu_on_slurm() {
  refuse(
      "--use_tpu is not for Slurm. Add --cloud_mlengine, or run 'ringtrain train --use_tpu' on "
      "the TPU VM.");
}

JobFlags::JobFlags(Flags& flags)
    : size_(flags, [this](const std::string& name, const std::string& value) {
        settings_.emplace_back(name, value);
      }) {
  flags.group("Slurm");
  flags.add("job_name", job_name_, "Name of the job in squeue")
      .alias("-J")
      .by_default("the name of the model or program");
  for (const SettingKind& kind : setting_kinds()) {
    if (kind.is_threshold()) continue;
    flags.group(kind.name.starts_with("cloud_") ? "Vertex AI" : "Slurm");
    Flags::Flag& flag = flags.add(
        {.name = kind.name,
         .value_name = kind.form == SettingKind::boolean ? "" : "TEXT",
         .default_text = kind.default_value,
         .help = kind.help,
         .assign = [this,
                    &kind](const std::string& text) { settings_.emplace_back(kind.name, text); },
         .is_boolean = kind.form == SettingKind::boolean});
    add_letter(flag);
  }
  add_sbatch_options(flags);
}

void JobFlags::add_sbatch_options(Flags& flags) {
  flags.group("");  // The help leaves them out.
  for (const std::string& name : split(other_sbatch_options, ' ')) {
    add_letter(flags.add(
        {.name = replaced(name, '-', "_"), .assign = [this, name](const std::string& text) {
           settings_.emplace_back("sbatch_option", concat("--", name, '=', text));
         }}));
  }
}

bool JobFlags::was_given(const std::string& setting) const {
  return std::ranges::any_of(settings_, [&](const auto& given) {
    return given.first == setting && !given.second.empty();
  });
}

std::string JobFlags::given_time() const {
  return was_given("time") ? settings().value("time") : "";
}

SiteSettings JobFlags::settings() const {
  SiteSettings settings = SiteSettings::load();
  for (const auto& [name, value] : settings_) settings.set(name, value, "the command line");
  return settings;
}

int64_t JobFlags::ranks() const {
  return nodes() * size_.ranks_per_node().value_or(std::max<int64_t>(worker_gpu().value_or(0), 1));
}

Arguments JobFlags::with_data_dir(Arguments train_arguments) const {
  const std::string data_dir = settings().value("data_dir");
  if (!data_dir.empty() && !has_flag(train_arguments, "data_dir"))
    train_arguments.insert(train_arguments.begin(), "--data_dir=" + data_dir);
  return train_arguments;
}

void JobFlags::refuse_those_for_slurm(std::string_view fix, bool on_cloud) const {
  if (size_.ranks_per_node()) refuse("--ranks_per_node is for Slurm. ", fix);
  for (const auto& [name, value] : settings_) {
    if (name == "data_dir" || name.starts_with("cloud_") || (on_cloud && name == "time")) continue;
    refuse("--", name, name == "sbatch_option" ? '=' + value : "", " is for Slurm. ", fix);
  }
}

JobRequest JobFlags::request(std::optional<int64_t> worker_gpu) const {
  JobRequest request{.name = job_name_,
                     .nodes = nodes(),
                     .ranks_per_node = size_.ranks_per_node().value_or(
                         std::max<int64_t>(worker_gpu.value_or(0), 1)),
                     .gpus_per_node = worker_gpu.value_or(0),
                     .settings = settings()};
  if (was_given("gpu_type") && request.gpus_per_node == 0) {
    refuse("--gpu_type has no effect without GPUs. Add --worker_gpu=N, or leave it out.");
  }
  return request;
}

JobRequest JobFlags::command_job(const Arguments& command) const {
  if (command.empty()) refuse("a command must follow --.");
  JobRequest job = request(worker_gpu());
  job.command = command;
  if (job.settings.value("use_exec") == "true") job.exec_flags.emplace();
  if (job.name.empty()) job.name = Path(command[0]).filename();
  return job;
}

JobRequest JobFlags::training_job(const Arguments& train_arguments, Log log) const {
  refuse_misplaced_flags(train_arguments);
  Arguments command{"ringtrain", "train"};
  command.insert(command.end(), train_arguments.begin(), train_arguments.end());
  const auto array = requested_array(settings());
  // An array that runs one task at a time is a common way to chain the jobs of one run.
  if (array && !array->ends_with("%1")) command = with_folder_per_task(command);
  const Arguments checked =
      array ? for_array_task(command, "0", array->substr(0, array->find_first_of("-,%"))) : command;
  TrainSettings training = parse_train_flags(with_data_dir({checked.begin() + 2, checked.end()}));
  if (training.use_tpu) refuse_tpu_on_slurm();
  const std::optional<int64_t> before = size_.gpus_per_node();
  if (before && training.worker_gpu && before != training.worker_gpu) {
    refuse("--worker_gpu is ", *before, " before 'train' but ", *training.worker_gpu,
           " after it. Give it once.");
  }
  const std::optional<int64_t> worker_gpu = before ? before : training.worker_gpu;
  JobRequest job = request(worker_gpu);
  if (job.gpus_per_node > 0 && job.ranks_per_node != job.gpus_per_node) {
    refuse("--ranks_per_node=", job.ranks_per_node, ", but --worker_gpu=", job.gpus_per_node,
           ", and each rank drives one GPU. Leave --ranks_per_node out.");
  }
  refuse_missing_gpus(job, training.device);
  load_own_definitions(training);
  const RunOutline outline = check_training(training);

  job.command = command;
  if (job.settings.value("container").empty()) job.command[0] = this_program();
  job.inputs = {training.data.data_dir, training.data.tmp_dir, training.usr_dir,
                training.warm_start_from, training.data.tokenizer};
  if (training.pretrained) {
    job.inputs.push_back(exists(Path(training.pretrained_name)) ? training.pretrained->folder
                                                                : hub_cache());
  }
  // Where Slurm does not isolate GPUs, `auto` would take those of other jobs.
  if (worker_gpu == 0 && training.device.device == DevicePreference::automatic) {
    job.command.emplace_back("--device=cpu");
    training.device.device = DevicePreference::cpu;
  }
  job.resumable = true;
  job.output_dir = array ? output_dir_in(command) : training.output_dir;
  if (job.name.empty()) job.name = training.model;
  check_memory(job, training, outline, log);
  if (!asks_for_gpus(job)) {
    const std::string advice = numa_advice(BatchScript(job).options(), job.ranks_per_node);
    if (!advice.empty()) log.warn(advice);
  }
  return job;
}

}  // namespace ringtrain
