#include "ringtrain/tpu/tpu_training.h"

#include <iostream>

#include "ringtrain/comm/world.h"
#include "ringtrain/tpu/jax_engine.h"
#include "ringtrain/tpu/jax_worker.h"

namespace ringtrain {
namespace {

void check_device_count(const TrainSettings& settings, const ExternalDevices& devices) {
  const int64_t count = std::ssize(devices.hosts);
  if (settings.tpu_num_shards.value_or(count) == count) return;
  refuse("--tpu_num_shards=", *settings.tpu_num_shards, ", but JAX has ", counted(count, "device"),
         ". Make them agree, or leave the flag out.");
}

/// The run has its result already, which a worker that fails now must not hide.
void leave_or_warn(JaxWorker& worker, int code) {
  std::cout.flush();
  try {
    worker.leave(code);
  } catch (const Error& error) {
    Log().warn(error.what());
  }
}

int wait_for_first_host(JaxWorker& worker) {
  Log log;
  log.info("this host computes for the first host (", worker.first_host(),
           "), which writes the log and the output");
  const int code = worker.follow();
  if (code != exit_done) log.info("the first host has ended the run with exit code ", code);
  return code;
}

}  // namespace

void check_tpu_flags(const TrainSettings& settings) {
  if (!settings.use_tpu) {
    if (settings.tpu_num_shards) refuse("--tpu_num_shards has no effect without --use_tpu.");
    return;
  }
  if (settings.model != "transformer" || !settings.pretrained_name.empty()) {
    refuse("--use_tpu trains only --model=transformer, and not ",
           settings.pretrained_name.empty() ? settings.model : settings.pretrained_name,
           ". Leave --use_tpu out to train it on CPUs or GPUs.");
  }
  const DeviceSettings& device = settings.device;
  const std::vector<std::pair<const char*, bool>> others{
      {"--worker_gpu", settings.worker_gpu.value_or(0) > 0},
      {"--device", device.device != DevicePreference::automatic},
      {"--allow_tf32", device.allow_tf32},
      {"--strategy", device.strategy != Strategy::mirrored},
      {"--shard_group_size", device.shard_group_size.has_value()},
      {"--allreduce", device.allreduce != AllreduceAlgorithm::automatic},
      {"--gradient_compression", device.compression.has_value()},
      {"--timeline", !settings.timeline.empty()}};
  for (const auto& [flag, is_set] : others) {
    if (is_set) refuse(flag, " is for CPUs and GPUs. Leave it out, or leave out --use_tpu.");
  }
}

int run_on_tpu_hosts(TrainSettings& settings, const StopSignals& signals,
                     const std::function<int(const ExternalDevices&)>& train) {
  JaxWorker worker(signals, settings.device.stall_timeout);
  if (!worker.is_first_host()) return wait_for_first_host(worker);
  int code = exit_failed;
  // The message is printed before any host leaves, because that may end the whole job.
  try {
    ExternalDevices devices = worker.devices();
    check_device_count(settings, devices);
    devices.make_engine = [&](const EngineParts& parts) { return make_jax_engine(worker, parts); };
    if (devices.kind == "tpu" && !settings.device.precision)
      settings.device.precision = DType::bf16;
    Log().info(counted(std::ssize(devices.hosts), "device"), " on ",
               counted(worker.host_count(), "host"), ", ", name_of(settings.device.compute_type()),
               " on ", devices.kind, " (", devices.descriptions[0], "), through JAX ",
               devices.libraries.at("jax"));
    code = train(devices);
  } catch (const std::exception& error) {
    code = report_error(error);
  }
  leave_or_warn(worker, code);
  return code;
}

ExternalDevices survey_tpu(const TrainSettings& settings) {
  const StopSignals signals;
  JaxWorker worker(signals, settings.device.stall_timeout);
  if (worker.is_first_host()) {
    worker.leave(exit_done);
  } else {
    worker.follow();
  }
  if (signals.received()) throw SharedError("stopped before the first trial.", exit_stopped);
  if (worker.host_count() > 1) {
    refuse("a study cannot start its own trials on a TPU with ", worker.host_count(),
           " hosts. Use a TPU with one host, or add --cloud_mlengine.");
  }
  check_device_count(settings, worker.devices());
  return worker.devices();
}

}  // namespace ringtrain
