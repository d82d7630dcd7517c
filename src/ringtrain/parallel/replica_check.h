#pragma once

#include <optional>

#include "ringtrain/comm/communicator.h"
#include "ringtrain/nn/replica.h"

namespace ringtrain {

/// Two ranks that should have the same weights but do not, if there are any. Replicas are
/// bit-identical by design, so a difference means faulty memory or a faulty network. All ranks get
/// the same answer.
std::optional<std::pair<int, int>> find_unequal_replicas(const Replica& replica,
                                                         Communicator& communicator,
                                                         std::string_view label);

}  // namespace ringtrain
