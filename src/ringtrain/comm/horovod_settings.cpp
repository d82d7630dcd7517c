#include "ringtrain/comm/horovod_settings.h"

#include "ringtrain/comm/communicator.h"
#include "ringtrain/core/environment.h"

namespace ringtrain {
namespace {

std::optional<double> number_in(const char* variable) {
  const std::string text = environment(variable).value_or("");
  if (text.empty()) return std::nullopt;
  const double number = parse_real(text).value_or(-1);
  if (number >= 0 && number < 1e18) return number;
  refuse(variable, " is '", text, "'; set it to a number from 0 up, or unset it.");
}

}  // namespace

HorovodSettings HorovodSettings::from_environment() {
  HorovodSettings settings{.timeline = environment("HOROVOD_TIMELINE").value_or("")};
  // In Horovod, DYNAMIC means that the program starts a timeline itself.
  if (settings.timeline == "DYNAMIC") settings.timeline.clear();
  if (const auto bytes = number_in("HOROVOD_FUSION_THRESHOLD")) {
    settings.fusion_threshold = static_cast<int64_t>(*bytes);
  }
  if (number_in("HOROVOD_STALL_CHECK_DISABLE") > 0) {
    settings.stall_timeout = 0;
    return settings;
  }
  settings.stall_timeout = number_in("HOROVOD_STALL_SHUTDOWN_TIME_SECONDS");
  settings.stall_warning = number_in("HOROVOD_STALL_CHECK_TIME_SECONDS");
  constexpr double default_horovod_warning = 60;
  if (settings.stall_timeout == 0 && !settings.stall_warning) {
    settings.stall_warning = default_horovod_warning;
  }
  // A user who expects such long waits does not want the default timeout to end the job first.
  if (!settings.stall_timeout && settings.stall_warning > default_stall_timeout / 2) {
    settings.stall_timeout = 2 * *settings.stall_warning;
  }
  return settings;
}

}  // namespace ringtrain
