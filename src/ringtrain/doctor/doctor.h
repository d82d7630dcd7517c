#pragma once

#include "ringtrain/doctor/findings.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// What a site expects of its nodes. Zero turns a check off.
struct SiteThresholds {
  double bus_bandwidth = 0;  ///< Bytes per second
  double free_disk = 0;      ///< Bytes
  double memory = 0;         ///< Bytes per node
};

struct DoctorSettings {
  SiteThresholds thresholds;
  std::string settings_problem;  ///< Why the settings files cannot be read, if they cannot
  DeviceSettings device{.stall_timeout = 120};
  Path output_dir;  ///< Empty for the current folder
};

/// Checks every rank of this job, and adds the findings to `report`. A check is skipped if one that
/// it depends on has failed.
void run_doctor(const DoctorSettings& settings, Communicator& communicator, DoctorReport& report);

}  // namespace ringtrain
