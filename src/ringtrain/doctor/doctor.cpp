#include "ringtrain/doctor/doctor.h"

#include <set>

#include "ringtrain/doctor/checks.h"
#include "ringtrain/parallel/open_device.h"

namespace ringtrain {
namespace {

/// Returns false if any rank cannot use its GPU.
bool examine_gpus(Communicator& communicator, DoctorReport& report) {
  GpuSurvey survey;
  communicator.together("surveying the GPUs", [&] { survey = survey_gpus(); });
  const bool libraries_fit = report.add("libraries", check_gpu_libraries(survey));
  const bool driver_works = report.add("driver", check_driver(survey));
  return report.add("gpus", check_gpus(survey, communicator)) && libraries_fit && driver_works;
}

/// The device that `train` would get with these settings. If it would refuse, no rank has a
/// backend.
OpenDevice examine_device(const DeviceSettings& settings, Communicator& communicator,
                          DoctorReport& report) {
  try {
    Log silent(false);
    OpenDevice device = open_unchecked_device(settings, communicator, silent);
    const DeviceInfo& info = device.backend->info();
    report.add("device", {ok_finding("training would use ", info.kind, " (", info.name, ")")});
    return device;
  } catch (const SharedError& error) {
    report.add("device", {Finding::from_message(Verdict::failure, error.what())});
    return {};
  }
}

Findings check_settings(const std::string& problem) {
  if (problem.empty()) return {};
  return {{Verdict::failure, "the settings files cannot be read, so their thresholds are ignored",
           problem}};
}

}  // namespace

int64_t node_count(const Communicator& communicator) {
  return std::ssize(std::set(communicator.hosts().begin(), communicator.hosts().end()));
}

std::vector<std::string> on_this_node(const Communicator& communicator,
                                      std::span<const std::string> by_rank) {
  const std::vector<std::string>& hosts = communicator.hosts();
  std::vector<std::string> here;
  for (size_t rank = 0; rank < hosts.size(); ++rank) {
    if (hosts[rank] == hosts[communicator.rank()]) here.push_back(by_rank[rank]);
  }
  return here;
}

void run_doctor(const DoctorSettings& settings, Communicator& communicator, DoctorReport& report) {
  report.add("settings", check_settings(settings.settings_problem));
  report.add("launcher", check_launcher(communicator));
  const bool cores_known = report.add("cores", check_cores(communicator));
  report.add("storage", check_storage(settings.output_dir, communicator));
  report.add("storage", check_free_disk(settings.output_dir, settings.thresholds.free_disk));
  report.add("memory", check_memory(settings.thresholds.memory));
  report.add("modules", check_modules());
  report.add("libraries", check_host_libraries(communicator));
  const bool gpus_fit =
      settings.device.device == DevicePreference::cpu || examine_gpus(communicator, report);

  // Opening the device would only repeat either of those failures.
  const OpenDevice device = cores_known && gpus_fit
                                ? examine_device(settings.device, communicator, report)
                                : OpenDevice();
  const auto& backend = device.backend;
  const Allreduce allreduce = settings.device.allreduce;
  const bool uses_nccl = backend && communicator.size() > 1 && !backend->info().host_memory &&
                         !goes_through_host(allreduce);
  const bool connected = report.add("network", check_network(node_count(communicator), uses_nccl));
  if (!backend) return;
  if (backend->info().host_memory) report.add("numa", check_numa(communicator));

  const bool computes = report.add("ops", check_ops(*backend, settings.device));
  if (!computes || !connected || communicator.size() == 1) return;
  const AllreduceCheck result = check_allreduce(*backend, allreduce, communicator);
  if (!report.add("allreduce", {result.finding})) return;
  report.set_bus_bandwidth(result.bus_bandwidth);
  report.add("allreduce", check_bandwidth(result.bus_bandwidth, settings.thresholds.bus_bandwidth));
  report.add("peers", check_peers(device, settings.device, communicator));
}

}  // namespace ringtrain
