#include "ringtrain/train/output/run_record.h"

#include "ringtrain/comm/transport/mpi_transport.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/version.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/io/json.h"

namespace ringtrain {

void write_run_record(const TrainSettings& settings, const RunState& state, int64_t parameters,
                      const OpenDevice& device, const Communicator& communicator) {
  Json record = Json::parse(state.json());
  record["first_step"] = state.step;
  for (const char* transient : {"step", "epoch", "epoch_offset", "unreported_totals"}) {
    record.erase(transient);
  }
  Arguments command{"ringtrain", "train"};
  command.insert(command.end(), settings.arguments.begin(), settings.arguments.end());
  Json versions(device.backend->info().libraries);
  versions.update(
      {{"ringtrain", version()}, {"MPI", mpi_library_name()}, {"HDF5", hdf5_version()}});

  if (settings.epochs) {
    record["epochs"] = *settings.epochs;
  } else {
    record["train_steps"] = settings.train_steps;
  }
  record.update({{"parameters", parameters},
                 {"device", device.backend->info().kind},
                 {"allow_tf32", settings.device.allow_tf32},
                 {"strategy", name_of(settings.device.strategy)},
                 {"gradient_compression", settings.device.compression_name()},
                 {"allreduce", name_of(settings.device.allreduce)},
                 {"command_line", command},
                 {"working_dir", std::filesystem::current_path().string()},
                 {"versions", versions},
                 {"ranks", communicator.size()},
                 {"hosts", communicator.hosts()},
                 {"devices", device.descriptions}});
  if (const DeviceInfo& info = device.backend->info(); !info.host_memory) {
    record["self_check"] = device.self_check;
    Json& disabled = record["disabled_fast_paths"] = Json::array();
    for (const FastPath path : info.disabled) disabled.push_back(name_of(path));
  }
  if (const auto job = environment("SLURM_JOB_ID")) record["slurm_job_id"] = *job;
  write_file(settings.output_dir / "run.json", to_text(record, 2) + '\n');
}

}  // namespace ringtrain
