#pragma once

#include "ringtrain/doctor/findings.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

struct DoctorSettings {
  DeviceSettings device{.stall_timeout = 120};
  Path output_dir;  ///< Empty for the current folder
};

/// Checks every rank of this job, as far as a fault lets it, and adds what it finds to `report`.
void run_doctor(const DoctorSettings& settings, Communicator& communicator, DoctorReport& report);

}  // namespace ringtrain
