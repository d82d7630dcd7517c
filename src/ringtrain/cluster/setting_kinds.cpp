// Which settings there are, and what each accepts.
#include <algorithm>
#include <regex>

#include "ringtrain/cluster/site_settings.h"
#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

std::string matching(const std::string& value, const char* pattern, std::string_view expected) {
  constexpr size_t longest = 256;  // std::regex recurses once for each character.
  if (value.size() > longest || !std::regex_match(value, std::regex(pattern, std::regex::icase))) {
    refuse("takes ", expected, ", not '", value, "'.");
  }
  return value;
}

std::string time_limit(const std::string& value) {
  return matching(value, R"((\d+-)?\d+(:\d+){0,2}|unlimited|infinite)",
                  "minutes, hours:minutes:seconds or days-hours, as in 90, 1:30:00 or 2-12");
}

std::string memory_size(const std::string& value) {
  return matching(value, R"(\d+([kmgt]b?)?)", "a whole number and a unit, as in 500M or 64G");
}

std::string size_with_unit(const std::string& value) {
  return matching(value, R"(0|\d{1,9}(\.\d+)? ?[kmgt](i?b)?)",
                  "a number and a unit, as in 500M, 64G or 1.5T");
}

std::string bandwidth(const std::string& value) {
  return matching(value, R"(\d{1,9}(\.\d+)?)",
                  "a number of GB/s without its unit, as in 10 or 0.5");
}

std::string gpu_type(const std::string& value) {
  return matching(value, R"([^\s:,]+)", "a type without a count, as in a100");
}

std::string launcher(const std::string& value) {
  return lower_case(matching(value, "auto|srun|mpirun", "auto, srun or mpirun"));
}

std::string mpi_type(const std::string& value) {
  return lower_case(matching(value, R"(\w+)", "auto, site, or a type from `srun --mpi=list`"));
}

std::string true_or_false(const std::string& value) {
  const std::string word =
      lower_case(matching(value, "true|false|yes|no|on|off|1|0", "true or false"));
  return parse_boolean(word).value_or(word == "yes" || word == "on") ? "true" : "false";
}

template <int64_t Least>
std::string count_from(const std::string& value) {
  const auto count = parse_integer(value);
  if (!count || *count < Least) refuse("takes a whole number from ", Least, ", not '", value, "'.");
  return std::to_string(*count);
}

// "a, b" is a natural way to write the list that Slurm wants as "a,b".
std::string comma_list(const std::string& value) {
  Arguments names = split(value, ',');
  for (std::string& name : names) name = trim(name);
  return join(names, ",");
}

void refuse_reserved_option(const std::string& name) {
  static const std::map<std::string, std::string> instead{
      {"--nodes -N", "the flag --nodes"},
      {"--ntasks -n --ntasks-per-node --tasks-per-node", "the flag --ranks_per_node"},
      {"--gpus -G --gpus-per-node", "the flag --worker_gpu"},
      {"--gpus-per-task",
       "--gpus-per-node or --worker_gpu, since NCCL needs a node's GPUs to see each other"},
      {"--output -o", "the flag --output_dir, which gets the log"},
      {"--job-name -J", "the flag --job_name"},
      {"--wait -W", "the flag --wait"},
      {"--test-only --help -h --usage --version -V --quiet -Q", "the flag --dry_run"},
      {"--wrap", "-- COMMAND"},
      {"--chdir -D", "the folder that you submit from"},
      {"--account -A", "account"},
      {"--partition -p", "partition"},
      {"--qos -q", "qos"},
      {"--time -t", "time"},
      {"--mem", "mem"},
      {"--cpus-per-task -c", "cpus_per_task"}};
  for (const auto& [names, cure] : instead) {
    if (std::ranges::count(split(names, ' '), name) > 0) {
      refuse("cannot be ", name, ". Use ", cure, ".");
    }
  }
}

// Always one word: "--name", "--name=value" or "-Xvalue".
std::string sbatch_option(const std::string& value) {
  const bool is_long = value.starts_with("--");
  if (!value.starts_with('-') || value.size() < (is_long ? 3 : 2)) {
    refuse("takes an option with its dashes, as in --constraint=infiniband, not '", value, "'.");
  }
  const size_t name_size = is_long ? std::min(value.find_first_of("= "), value.size()) : 2;
  const std::string name = value.substr(0, name_size);
  refuse_reserved_option(name);
  if (name != "--comment" && value.find(" --") != std::string::npos) {
    refuse("takes one option at a time, not '", value, "'. Give it once for each.");
  }
  if (name_size == value.size() || value[name_size] != ' ') return value;
  return concat(name, is_long ? "=" : "", trim(value.substr(name_size)));
}

}  // namespace

std::string SettingKind::variable() const {
  std::string variable = "RINGTRAIN_" + name;
  for (char& letter : variable) letter = static_cast<char>(std::toupper(letter));
  return variable;
}

std::span<const SettingKind> setting_kinds() {
  using enum SettingKind::Form;
  constexpr bool for_scripts = true;
  static const std::vector<SettingKind> kinds{
      {"account", "Slurm account to charge"},
      {"partition", "Slurm partition to run in", comma_list},
      {"qos", "Slurm quality of service"},
      {"time", "Time limit, as in 90 (minutes), 1:30:00 or 2-12 (days-hours)", time_limit},
      {"gpu_type", "GPU type, as `sinfo -o %G` shows it", gpu_type},
      {"gpu_memory", "Memory of one GPU, as in 80G, to check the memory estimate against",
       size_with_unit},
      {"cpus_per_task", "Number of CPUs per rank (default: 4 per GPU, if the nodes have that many)",
       count_from<1>},
      {"mem", "Memory per node, as in 64G", memory_size},
      {"exclusive", "Do not share the nodes with other jobs", true_or_false, boolean},
      {"modules", "Environment modules to load in the job", nullptr, list},
      {"sbatch_option", "Extra option for sbatch; repeat the flag for more than one", sbatch_option,
       list},
      {"container", "Apptainer or Singularity image to run each rank in"},
      {"container_option", "Extra option for 'apptainer exec'; repeat the flag for more than one",
       nullptr, list},
      {"cloud_project", "Google Cloud project (default: gcloud's current project)"},
      {"cloud_region", "Google Cloud region, as in us-central1"},
      {"cloud_image", "Container image to run"},
      {"cloud_gpu_type", "GPU type: t4, v100, l4, a100 or h100"},
      {"cloud_service_account", "Service account that the job runs as"},
      {"cloud_network", "VPC network, as projects/NUMBER/global/networks/NAME"},
      {"cloud_kms_key", "Full resource name of your own encryption key"},
      {"data_dir", "Folder of the data sets", nullptr, text, "", for_scripts},
      {"launcher", "srun, mpirun, or auto, which uses srun if that can start the MPI library",
       launcher, text, "auto", for_scripts},
      {"mpi_type",
       "Value for srun's --mpi; auto suits the MPI library, and site leaves it to Slurm", mpi_type,
       text, "auto", for_scripts},
      {"use_exec", "Run commands under 'ringtrain exec', whose tasks connect to each other by TCP",
       true_or_false, boolean, "true", for_scripts},
      {"max_requeues", "Maximum number of times that a training job requeues itself", count_from<0>,
       text, "20", for_scripts},
      {"tensorflow_module", "Module that tensorflow.sbatch loads, or none", nullptr, text,
       "TensorFlow", for_scripts},
      {"pytorch_module", "Module that pytorch.sbatch loads, or none", nullptr, text, "PyTorch",
       for_scripts},
      {"min_bandwidth", "Fail if the all-reduce's bus bandwidth is below this many GB/s",
       bandwidth},
      {"min_free_disk", "Fail if the output folder has less free space, as in 500G",
       size_with_unit},
      {"min_memory", "Fail if a node has less memory, as in 250G", size_with_unit}};
  return kinds;
}

}  // namespace ringtrain
