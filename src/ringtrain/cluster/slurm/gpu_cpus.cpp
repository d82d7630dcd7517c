#include "ringtrain/cluster/slurm/gpu_cpus.h"

#include <algorithm>
#include <set>

#include "ringtrain/cluster/slurm/sbatch_options.h"
#include "ringtrain/core/text.h"

namespace ringtrain {
namespace {

constexpr int64_t default_cpus_per_gpu = 4;

struct Gpus {
  std::string type;
  int64_t count = 0;
};

// Reads a list of generic resources, such as "gpu:a100:4(S:0,1),gpu:2,mps:100".
std::vector<Gpus> gpus_in(std::string gres) {
  for (size_t open = gres.find('('); open != std::string::npos; open = gres.find('(')) {
    gres.erase(open, std::min(gres.find(')', open), gres.size()) + 1 - open);
  }
  std::vector<Gpus> found;
  for (const std::string& resource : split(gres, ',')) {
    Arguments fields = split(resource, ':');
    if (fields.empty() || fields[0] != "gpu") continue;
    const auto count = parse_integer(fields.back());
    if (count) fields.pop_back();
    found.push_back({fields.size() > 1 ? fields[1] : "", count.value_or(1)});
  }
  return found;
}

// An empty type counts every type.
int64_t count_of(std::span<const Gpus> all, const std::string& type = "") {
  int64_t count = 0;
  for (const Gpus& gpus : all) count += type.empty() || gpus.type == type ? gpus.count : 0;
  return count;
}

std::vector<Gpus> requested_gpus(const Arguments& options) {
  if (const auto gpus = SbatchOption{"--gpus-per-node"}.in(options)) return gpus_in("gpu:" + *gpus);
  return gpus_in(SbatchOption{"--gres", "", "SBATCH_GRES"}.in(options).value_or(""));
}

bool cpus_are_chosen(const Arguments& options) {
  const std::vector<SbatchOption> choices{{"--cpus-per-task", "-c"},
                                          {"--cpus-per-gpu", "", "SBATCH_CPUS_PER_GPU"}};
  return asks_for_whole_nodes(options) ||
         std::ranges::any_of(choices,
                             [&](const SbatchOption& one) { return one.in(options).has_value(); });
}

// A partition's nodes of one size.
struct Nodes {
  std::string partition;
  bool is_default = false;
  bool is_exclusive = false;
  int64_t cpus_per_gpu = 0;
};

std::vector<Nodes> nodes_with(std::span<const Gpus> wanted, const Arguments& options) {
  std::vector<Nodes> found;
  for (const std::string& line :
       ask_slurm({"sinfo", "--all", "--exact", "--noheader", "--format=%P|%h|%c|%G"}, options)) {
    const Arguments columns = split(line, '|');
    if (columns.size() != 4) continue;
    const auto cpus = parse_integer(columns[2]);
    const std::vector<Gpus> gpus = gpus_in(columns[3]);
    const auto has = [&](const Gpus& some) { return count_of(gpus, some.type) >= some.count; };
    if (!cpus || !std::ranges::all_of(wanted, has)) continue;
    found.push_back({.partition = columns[0].substr(0, columns[0].find('*')),
                     .is_default = columns[0].ends_with('*'),
                     .is_exclusive = columns[1] == "EXCLUSIVE",
                     .cpus_per_gpu = *cpus / count_of(gpus)});
  }
  return found;
}

std::vector<Nodes> in_the_jobs_partitions(std::vector<Nodes> nodes, const Arguments& options) {
  if (const Arguments names = requested_partitions(options); !names.empty()) {
    std::erase_if(
        nodes, [&](const Nodes& some) { return std::ranges::count(names, some.partition) == 0; });
  } else if (std::ranges::any_of(nodes, &Nodes::is_default)) {
    // If the default partition has no such GPUs, the site may send the job to any other.
    std::erase_if(nodes, [](const Nodes& some) { return !some.is_default; });
  }
  return nodes;
}

bool site_chooses_cpus(std::span<const Nodes> nodes, const Arguments& options) {
  if (nodes.empty()) return false;
  const auto sets_default = [&](const Arguments& question) {
    return join(ask_slurm(question, options), " ").find("DefCpuPerGPU") != std::string::npos;
  };
  std::set<std::string> partitions;
  for (const Nodes& some : nodes) partitions.insert(some.partition);
  return std::ranges::all_of(nodes, &Nodes::is_exclusive) ||
         sets_default({"scontrol", "show", "config"}) ||
         std::ranges::all_of(partitions, [&](const std::string& name) {
           return sets_default({"scontrol", "--all", "show", "partition", name});
         });
}

}  // namespace

std::vector<int64_t> default_cpus_per_task(const Arguments& options, int64_t ranks_per_node) {
  const std::vector<Gpus> gpus = requested_gpus(options);
  if (count_of(gpus) <= 0 || cpus_are_chosen(options)) return {};
  const std::vector<Nodes> nodes = in_the_jobs_partitions(nodes_with(gpus, options), options);
  if (site_chooses_cpus(nodes, options)) return {};

  int64_t cpus_per_gpu = default_cpus_per_gpu;
  for (const Nodes& some : nodes) cpus_per_gpu = std::min(cpus_per_gpu, some.cpus_per_gpu);
  std::vector<int64_t> choices;
  for (; cpus_per_gpu > 0; --cpus_per_gpu) {
    const int64_t cpus = cpus_per_gpu * count_of(gpus) / ranks_per_node;
    if (cpus > 1 && (choices.empty() || cpus < choices.back())) choices.push_back(cpus);
  }
  return choices;
}

}  // namespace ringtrain
