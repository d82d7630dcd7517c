#pragma once

#include "ringtrain/bench/links_result.h"
#include "ringtrain/core/files.h"
#include "ringtrain/parallel/device_settings.h"

namespace ringtrain {

struct LinksSettings {
  DiagnosisSettings diagnosis;
  DeviceSettings device{.stall_timeout = 120};
  Path output_dir;  ///< Empty for no files
};

/// Every rank gets the result.
LinksResult benchmark_links(const LinksSettings& settings, Communicator& communicator);
/// Writes the result's files, if the settings name a folder.
void save_links(const LinksResult& result, const LinksSettings& settings,
                Communicator& communicator);

}  // namespace ringtrain
