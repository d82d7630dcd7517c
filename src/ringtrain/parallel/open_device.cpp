#include "ringtrain/parallel/open_device.h"

#include <set>

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/backends/cpu/openmp.h"
#include "ringtrain/comm/gpu_link.h"
#include "ringtrain/comm/host_threads.h"
#include "ringtrain/comm/texts.h"
#include "ringtrain/job/cores.h"
#include "ringtrain/job/modules.h"
#include "ringtrain/parallel/gpu_self_check.h"
#include "ringtrain/parallel/shard_ranks.h"

namespace ringtrain {

Facts facts_of(const DeviceSettings& settings) {
  const auto& threshold = settings.fusion_threshold;
  const auto& group = settings.shard_group_size;
  return {
      {"--precision", concat(name_of(settings.compute_type()))},
      {"--allow_tf32", settings.allow_tf32 ? "true" : "false"},
      {"--allreduce", name_of(settings.allreduce)},
      {"--strategy", name_of(settings.strategy) + (group ? concat(" in groups of ", *group) : "")},
      {"--gradient_compression", settings.compression_name()},
      {"--fusion_threshold", threshold ? concat(*threshold) : "none"}};
}

OpenDevice open_device(const DeviceSettings& settings, Communicator& communicator, Log& log,
                       Model* model) {
  OpenDevice device = open_unchecked_device(settings, communicator, log);
  if (!device.backend->info().host_memory) {
    device.self_check =
        run_self_check(self_check_for(settings, model), *device.backend, communicator, log);
  }
  return device;
}

OpenDevice open_unchecked_device(const DeviceSettings& settings, Communicator& communicator,
                                 Log& log) {
  for (const std::string& warning : module_warnings()) log.warn(warning);
  cpu::unbind_threads(1);
  const auto masks = allgather_on_host(communicator, own_cores().text(), "dividing the cores");
  // The communicator's timeout must expire first, because its message names the rank that is late.
  BackendOptions options{.allow_tf32 = settings.allow_tf32,
                         .wait_timeout_seconds = 1.5 * settings.stall_timeout};
  GpuChoice choice;
  communicator.together("opening the device", [&] {
    refuse_unused_group_size(settings);
    options.threads = compute_threads(communicator.rank(), masks, communicator.hosts());
    choice =
        choose_gpu(settings.device, communicator.local_rank(), communicator.local_size(), options);
    if (!choice.backend) {
      if (settings.allreduce == AllreduceAlgorithm::nccl) {
        refuse("--allreduce=nccl needs GPUs, but this runs on the CPU because ", choice.reason,
               ". Use --allreduce=ring.");
      }
      if (settings.allow_tf32) choice.warnings.emplace_back("--allow_tf32 has no effect on a CPU.");
      choice.backend = make_cpu_backend(options);
    } else if (settings.allreduce == AllreduceAlgorithm::shared_memory) {
      refuse("--allreduce=shared_memory is for CPUs, but this runs on a GPU. ",
             "Use --allreduce=auto, or --device=cpu.");
    }
    const std::string slow = choice.backend->check_precision(settings.compute_type());
    if (!slow.empty()) choice.warnings.push_back(slow);
  });

  const DeviceInfo& info = choice.backend->info();
  refuse_disagreement(communicator, {{"device", info.kind}});
  if (info.host_memory) {
    // Ranks that share their cores would all bind their threads to the same few of them.
    if (options.threads < std::ssize(own_cores().cores)) cpu::unbind_threads(options.threads);
    communicator.use_threads(
        {options.threads, std::bind_front(cpu::run_on_threads, options.threads)});
  } else {
    check_one_gpu_each(info, communicator);
  }

  const std::string description =
      concat(info.name, ", ", info.host_memory ? counted(options.threads, "thread") : info.uuid);
  const std::set<std::string> nodes(communicator.hosts().begin(), communicator.hosts().end());
  log.info(counted(communicator.size(), "rank"), " on ", counted(std::ssize(nodes), "node"), ", ",
           name_of(settings.compute_type()), " on ", info.kind, " (", description, ")",
           settings.device == DevicePreference::automatic ? ", because " + choice.reason : "");
  for (const std::string& warning : choice.warnings) log.warn(warning);
  return {std::move(choice.backend), communicator.allgather(description, "listing the devices"),
          options.threads};
}

}  // namespace ringtrain
