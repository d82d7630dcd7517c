#pragma once

#include <optional>
#include <span>
#include <string>

#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// Describes the result of a liveness check. `answers` holds what each rank is waiting for,
/// including this rank. The entry of a rank that did not answer is empty.
std::string report_stall(const Placement& placement,
                         std::span<const std::optional<std::string>> answers, double seconds);

}  // namespace ringtrain
