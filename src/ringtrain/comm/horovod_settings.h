#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ringtrain {

/// The settings from the HOROVOD_ variables in users' job scripts. Flags override them.
struct HorovodSettings {
  /// Throws an InputError if a value is not a number.
  static HorovodSettings from_environment();

  std::optional<int64_t> fusion_threshold;
  std::string timeline;
  std::optional<double> stall_timeout;  ///< Zero means no limit
  std::optional<double> stall_warning;
};

}  // namespace ringtrain
