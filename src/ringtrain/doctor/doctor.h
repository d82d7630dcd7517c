#pragma once

#include "ringtrain/doctor/findings.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

struct DoctorSettings {
  DeviceSettings device{.stall_timeout = 120};
  Path output_dir;  ///< Empty for the current folder
};

/// Checks every rank of this job, and adds the findings to `report`. A check is skipped if one that
/// it depends on has failed.
void run_doctor(const DoctorSettings& settings, Communicator& communicator, DoctorReport& report);

}  // namespace ringtrain
