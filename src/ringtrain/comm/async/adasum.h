#pragma once

#include "ringtrain/comm/async/call.h"
#include "ringtrain/comm/async/task.h"
#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// Replaces the call's values with their adaptive sum over all ranks. The ranks must have
/// compared their calls.
Task adasum(Communicator& communicator, const Call& call);

}  // namespace ringtrain
