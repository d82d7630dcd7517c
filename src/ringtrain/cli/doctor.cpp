#include "ringtrain/doctor/doctor.h"

#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/cluster/site_settings.h"

namespace ringtrain {
namespace {

// A broken settings file is one more finding, and must not keep doctor from its other checks.
void read_thresholds(const std::map<std::string, std::string>& given, DoctorSettings& settings) {
  SiteSettings site;
  try {
    site = SiteSettings::load();
  } catch (const Error& error) {
    settings.settings_problem = error.what();
  }
  for (const auto& [name, value] : given) site.set(name, value, "the command line");
  settings.thresholds = {.bus_bandwidth = 1e9 * parse_real(site.value("min_bandwidth")).value_or(0),
                         .free_disk = parse_byte_size(site.value("min_free_disk")).value_or(0),
                         .memory = parse_byte_size(site.value("min_memory")).value_or(0)};
}

}  // namespace

int doctor_command(const Arguments& arguments) {
  DoctorSettings settings;
  bool json = false;
  Flags flags(
      "doctor",
      "Checks this node, or every rank of a job, and says how to fix each problem that it finds.",
      "srun --mpi=pmix -N2 --ntasks-per-node=4 --gpus-per-node=4 ringtrain doctor");
  flags.add("output_dir", settings.output_dir, "Folder in which to test writing")
      .by_default("the current folder");
  flags.add("json", json, "Print the result as one JSON object");
  flags.group("Thresholds, which override those in the settings files");
  std::map<std::string, std::string> given;
  for (const SettingKind& kind : setting_kinds()) {
    if (!kind.is_threshold()) continue;
    flags.add({.name = kind.name,
               .value_name = kind.name == "min_bandwidth" ? "X" : "SIZE",
               .help = kind.help,
               .assign = [&](const std::string& text) { given[kind.name] = text; }});
  }
  add_device_flags(flags, settings.device);
  flags.add_choice<Allreduce>("allreduce", settings.device.allreduce, allreduce_names(),
                              "All-reduce algorithm to check");

  const auto announce = [&](Verdict verdict, const std::string& text) {
    if (!json || verdict != Verdict::ok)
      (json ? std::cerr : std::cout) << text << '\n' << std::flush;
  };
  const auto parse = [&] {
    flags.parse(arguments);
    read_thresholds(given, settings);
  };
  return run_on_every_rank(parse, settings.device.stall_timeout, [&](Communicator& communicator) {
    DoctorReport report(communicator, announce);
    run_doctor(settings, communicator, report);
    if (communicator.rank() == 0) std::cout << (json ? report.json() : report.summary()) << '\n';
    return report.count(Verdict::failure) == 0 ? exit_done : exit_failed;
  });
}

}  // namespace ringtrain
