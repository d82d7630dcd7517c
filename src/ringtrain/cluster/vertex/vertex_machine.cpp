#include "ringtrain/cluster/vertex/vertex_machine.h"

#include <algorithm>
#include <map>

#include "ringtrain/core/log.h"
#include "ringtrain/core/registry.h"

namespace ringtrain {
namespace {

constexpr const char* t4 = "NVIDIA_TESLA_T4";
constexpr const char* p100 = "NVIDIA_TESLA_P100";
constexpr const char* v100 = "NVIDIA_TESLA_V100";

struct Offer {
  std::string gpu_type;
  VertexMachine machine;
};

/// The machines with GPUs. If several fit a request, the first one is used.
std::vector<Offer> offers() {
  std::vector<Offer> all;
  const auto attachable = [&](const char* name, const char* accelerator, int max_count,
                              int cores_each) {
    for (int count = 1; count <= max_count; count *= 2) {
      const int max_cores = accelerator == t4 ? std::max(48, 24 * count) : cores_each * count;
      for (const char* family : {"standard", "highmem", "highcpu"}) {
        for (const int cores : {std::min(8 * count, 32), 4, 8, 16, 32, 64, 96}) {
          if (cores <= max_cores)
            all.push_back({name, {concat("n1-", family, '-', cores), accelerator, count}});
        }
      }
    }
  };
  attachable("t4", t4, 4, 0);
  attachable("v100", v100, 8, 12);
  attachable("p100", p100, 4, 16);
  for (const int count : {1, 2, 4, 8}) {
    all.push_back({"l4", {concat("g2-standard-", 12 * count), "NVIDIA_L4", count}});
    all.push_back({"a100", {concat("a2-highgpu-", count, 'g'), "NVIDIA_TESLA_A100", count}});
    all.push_back({"a100", {concat("a2-ultragpu-", count, 'g'), "NVIDIA_A100_80GB", count}});
    all.push_back({"h100", {concat("a3-highgpu-", count, 'g'), "NVIDIA_H100_80GB", count}});
  }
  for (const int cores : {4, 8, 16, 32})
    all.push_back({"l4", {concat("g2-standard-", cores), "NVIDIA_L4", 1}});
  return all;
}

/// Cloud ML Engine's types. Its "gpu" was the K80, which is retired.
VertexMachine::Preference translate_legacy_type(VertexMachine::Preference wanted) {
  const std::map<std::string, VertexMachine::Preference> legacy{
      {"standard", {"n1-standard-4"}},
      {"large_model", {"n1-highmem-8"}},
      {"complex_model_s", {"n1-highcpu-16"}},
      {"complex_model_m", {"n1-highcpu-16"}},
      {"complex_model_l", {"n1-highcpu-32"}},
      {"standard_gpu", {"n1-standard-8", "t4", 1}},
      {"standard_p100", {"n1-standard-8", "p100", 1}},
      {"standard_v100", {"n1-standard-8", "v100", 1}},
      {"complex_model_m_gpu", {"n1-standard-16", "t4", 4}},
      {"complex_model_m_p100", {"n1-standard-16", "p100", 4}},
      {"complex_model_m_v100", {"n1-standard-16", "v100", 4}},
      {"complex_model_l_gpu", {"n1-standard-32", "v100", 8}},
      {"complex_model_l_v100", {"n1-standard-32", "v100", 8}}};
  const auto found = legacy.find(wanted.type);
  if (found == legacy.end()) return wanted;
  if (found->second.gpus != wanted.gpus) {
    refuse("the machine type ", wanted.type, " has ", counted(found->second.gpus, "GPU"),
           ", but --worker_gpu is ", wanted.gpus, ". Make them agree, or leave the type out.");
  }
  wanted.type = found->second.type;
  wanted.gpu_type = found->second.gpu_type;
  return wanted;
}

/// The TPUs of a machine type, by their number of devices. All but the smallest have several hosts.
std::map<int64_t, VertexMachine> tpu_slices(const std::string& type) {
  std::map<int64_t, VertexMachine> slices;
  if (type.empty() || type == "standard" || type == "cloud-tpu" || type == "cloud_tpu") {
    for (const int cores : {8, 32, 128, 256, 512}) slices[cores] = {"cloud-tpu", "TPU_V2", cores};
  }
  const std::multimap<std::string, std::pair<int, int>> topologies{
      {"1t", {1, 1}}, {"8t", {2, 4}}, {"4t", {2, 2}},  {"4t", {4, 4}},
      {"4t", {4, 8}}, {"4t", {8, 8}}, {"4t", {8, 16}}, {"4t", {16, 16}}};
  for (const auto& [size, grid] : topologies) {
    if (type != "ct5lp-hightpu-" + size && type != "ct6e-standard-" + size) continue;
    slices[int64_t{grid.first} * grid.second] = {
        .type = type, .tpu_topology = concat(grid.first, 'x', grid.second)};
  }
  return slices;
}

VertexMachine tpu_machine(const VertexMachine::Preference& wanted) {
  if (wanted.gpus > 0) refuse("a machine has a TPU or GPUs. Leave out --use_tpu or --worker_gpu.");
  const auto slices = tpu_slices(wanted.type);
  if (slices.empty()) {
    refuse("the machine type ", wanted.type,
           " has no TPU that ringtrain knows. Use cloud-tpu, ct5lp-hightpu-1t, -4t or -8t, or "
           "ct6e-standard-1t, -4t or -8t.");
  }
  const auto found = wanted.tpu_devices ? slices.find(*wanted.tpu_devices) : slices.begin();
  if (found != slices.end()) return found->second;
  std::vector<std::string> sizes;
  sizes.reserve(slices.size());
  for (const auto& [devices, machine] : slices) sizes.push_back(concat(devices));
  refuse("--tpu_num_shards is ", *wanted.tpu_devices, ", but the machine type ",
         slices.begin()->second.type, " comes with these numbers of devices: ", join(sizes, ", "),
         '.');
}

}  // namespace

VertexMachine VertexMachine::choose(const Preference& given) {
  if (given.tpu) return tpu_machine(given);
  if (given.type.find("tpu") != std::string::npos || given.type.starts_with("ct6e-"))
    refuse("the machine type ", given.type, " has a TPU. Add --use_tpu, or leave the type out.");
  Preference wanted = translate_legacy_type(given);
  if (wanted.for_ringtrain && wanted.gpu_type == "p100") {
    Log().warn("the P100 is too old for ringtrain, so the job asks for the T4.");
    wanted.gpu_type = "t4";
  }
  const std::vector<Offer> all = offers();
  if (wanted.gpus == 0) {
    const bool built_in = !wanted.type.starts_with("n1-") &&
                          std::ranges::count(all, wanted.type, [](const Offer& offer) {
                            return offer.machine.type;
                          }) > 0;
    if (built_in)
      refuse("the machine type ", wanted.type,
             " has accelerators, but the job asks for none. Give --worker_gpu.");
    if (!wanted.type.empty() && wanted.type.find('-') == std::string::npos)
      refuse("there is no machine type '", wanted.type, "'. Try n1-standard-8.");
    return {wanted.type.empty() ? "n1-standard-8" : wanted.type};
  }
  for (const auto& [gpu_type, machine] : all) {
    if (machine.accelerators == wanted.gpus &&
        (wanted.type.empty() || wanted.type == machine.type) &&
        (wanted.gpu_type.empty() || lower_case(wanted.gpu_type) == gpu_type))
      return machine;
  }
  refuse(
      wanted.type.empty() ? "no machine" : "the machine type " + wanted.type,
      wanted.type.empty() ? " has " : " cannot have ", wanted.gpus, ' ', wanted.gpu_type,
      wanted.gpu_type.empty() ? "" : " ",
      "GPUs. Ask for 1, 2, 4 or 8 of t4, v100, l4, a100 or h100, and leave the machine type out.");
}

}  // namespace ringtrain
