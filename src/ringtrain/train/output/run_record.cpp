#include "ringtrain/train/output/run_record.h"

#include <algorithm>

#include "ringtrain/comm/transport/mpi_transport.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/version.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

/// An empty object if the file is missing or damaged.
Json read_record(const Path& path) {
  const Json record = exists(path) ? parse_json_or_null(read_file(path)) : Json();
  return record.is_object() ? record : Json::object();
}

/// The settings of the steps before `now` began, wherever they differ from those that followed.
Json earlier_settings(const Json& before, const Json& now) {
  const Json& resumed_at = now["first_step"];
  // A later release may have more hyperparameters, which is no change of the settings.
  const auto is_same = [](const Json& earlier, const Json& later) {
    Json hparams = later.at("hparams");
    const Json former = earlier.value("hparams", Json());
    if (former.is_object()) hparams.update(former);
    return hparams == later.at("hparams") &&
           earlier.value("precision", Json()) == later.at("precision");
  };
  Json periods = before.value("earlier_settings", Json::array());
  if (!periods.is_array() || !before.contains("hparams")) return Json::array();
  Json& latest = periods.emplace_back(Json{{"last_step", resumed_at}});
  for (const char* name : {"hparams", "precision", "command_line"})
    latest[name] = before.value(name, Json());

  Json kept = Json::array();
  for (Json period : periods) {
    if (!period.is_object()) continue;
    // Steps after the checkpoint were lost, and so are no part of the result.
    period["last_step"] = std::min(period["last_step"], resumed_at);
    if (period["last_step"] > (kept.empty() ? Json(0) : kept.back()["last_step"]))
      kept.push_back(period);
  }
  if (!kept.empty() && is_same(kept.back(), now)) kept.erase(kept.size() - 1);
  return kept;
}

}  // namespace

void write_run_record(const TrainSettings& settings, const RunState& state,
                      const Parameters& parameters, const OpenDevice& device,
                      const ExternalDevices* external, const Communicator& communicator) {
  Json record = Json::parse(state.json());
  record["first_step"] = state.step;
  for (const char* transient :
       {"step", "epoch", "epoch_offset", "stream_offsets", "unreported_totals"}) {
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
  record.update({{"parameters", parameters.count() + parameters.frozen_count()},
                 {"trained_parameters", parameters.count()},
                 {"recompute", settings.device.recompute},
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
  if (external != nullptr) {
    record["versions"].update(external->libraries);
    record.update({{"device", external->kind},
                   {"ranks", external->hosts.size()},
                   {"hosts", external->hosts},
                   {"devices", external->descriptions}});
  }
  if (const DeviceInfo& info = device.backend->info(); !info.host_memory) {
    record["self_check"] = device.self_check;
    Json& disabled = record["disabled_fast_paths"] = Json::array();
    for (const FastPath path : info.disabled) disabled.push_back(name_of(path));
  }
  if (const auto job = environment("SLURM_JOB_ID")) record["slurm_job_id"] = *job;
  const Path path = settings.output_dir / "run.json";
  if (Json earlier = earlier_settings(read_record(path), record); !earlier.empty()) {
    record["earlier_settings"] = std::move(earlier);
  }
  record["state"] = "running";
  write_file(path, to_text(record, 2) + '\n');
}

void record_run_state(const Path& folder, const std::string& state, const std::string& reason) {
  const Path path = folder / "run.json";
  Json record = read_record(path);
  // Only more training, which writes the whole record again, can change a finished run.
  if (record.empty() || record.value("state", Json()) == "finished") return;
  record["state"] = state;
  record.erase("reason");
  if (!reason.empty()) record["reason"] = reason;
  write_file(path, to_text(record, 2) + '\n');
}

}  // namespace ringtrain
