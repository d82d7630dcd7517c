#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/nn/parameters.h"
#include "ringtrain/parallel/device_settings.h"

/// Where the buffers lie that ranks exchange: on CPUs, in memory that a node's ranks share.
namespace ringtrain {

/// Whether these buffers are to be shared, if there is room.
bool shares_memory(const DeviceInfo& device, Allreduce allreduce);

/// Zeros, for every rank to ask for at once. Without room to share them, `auto` warns and takes
/// the device's own memory, and `shared_memory` refuses. `what` names them: "the gradients".
Tensor allocate_for_exchange(Backend& backend, Communicator& communicator, Allreduce allreduce,
                             DType dtype, int64_t elements, std::string_view what,
                             Copies copies = Copies::per_rank);

/// For the Replica of a DistributedOptimizer with these settings.
FlatMemory training_memory(Backend& backend, Communicator& communicator,
                           const DeviceSettings& settings);

}  // namespace ringtrain
