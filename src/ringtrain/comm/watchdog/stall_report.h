#pragma once

#include <optional>
#include <span>
#include <string>

#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// Words the outcome of a roll call. `answers` has, by rank, what each waits for, this one
/// included; nothing for those that did not answer.
std::string report_stall(const Placement& placement,
                         std::span<const std::optional<std::string>> answers, double seconds);

}  // namespace ringtrain
