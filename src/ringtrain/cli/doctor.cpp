#include "ringtrain/doctor/doctor.h"

#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"

namespace ringtrain {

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
  add_device_flags(flags, settings.device);
  flags.add_choice<Allreduce>("allreduce", settings.device.allreduce, allreduce_names(),
                              "All-reduce algorithm to check");

  const auto announce = [&](Verdict verdict, const std::string& text) {
    if (!json || verdict != Verdict::ok)
      (json ? std::cerr : std::cout) << text << '\n' << std::flush;
  };
  const auto parse = [&] { flags.parse(arguments); };
  return run_on_every_rank(parse, settings.device.stall_timeout, [&](Communicator& communicator) {
    DoctorReport report(communicator, announce);
    run_doctor(settings, communicator, report);
    if (communicator.rank() == 0) std::cout << (json ? report.json() : report.summary()) << '\n';
    return report.count(Verdict::failure) == 0 ? exit_done : exit_failed;
  });
}

}  // namespace ringtrain
