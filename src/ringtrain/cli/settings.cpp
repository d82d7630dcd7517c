#include <iomanip>
#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cluster/site_settings.h"
#include "ringtrain/core/quoting.h"

namespace ringtrain {

int settings_command(const Arguments& arguments) {
  Arguments names;
  Flags flags("settings", "Shows the settings for Slurm jobs, and where each value comes from.",
              "ringtrain settings data_dir");
  flags.take_rest(names, "a setting's NAME, to print only its value");
  flags.parse(arguments);

  const SiteSettings settings = SiteSettings::load();
  for (const std::string& name : names) std::cout << settings.value(name) << '\n';
  if (!names.empty()) return exit_done;

  for (const Path& file : SiteSettings::files()) {
    std::error_code unreachable;
    std::cout << (exists(file, unreachable) ? "# Read " : "# There is no ")
              << printable(file.string()) << '\n';
  }
  for (const SettingKind& kind : setting_kinds()) {
    std::cout << std::left << std::setw(40)
              << concat(kind.name, " = ", printable(settings.value(kind.name))) << " # "
              << printable(settings.origin(kind.name)) << '\n';
  }
  return exit_done;
}

}  // namespace ringtrain
