#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/nn/examples.h"
#include "ringtrain/nn/parameters.h"
#include "ringtrain/parallel/device_settings.h"

/// Allocates the buffers that ranks exchange. On CPUs they are in memory that a node's ranks share.
namespace ringtrain {

/// Whether these buffers should be in shared memory, if there is enough of it.
bool shares_memory(const DeviceInfo& device, AllreduceAlgorithm allreduce);

/// Allocates a zeroed buffer. All ranks must call this together. If there is too little shared
/// memory, `auto` warns and uses ordinary memory, and `shared_memory` throws. `what` names the
/// buffer in messages, for example "the gradients".
Tensor allocate_for_exchange(Backend& backend, Communicator& communicator,
                             AllreduceAlgorithm allreduce, DType dtype, int64_t elements,
                             std::string_view what, Copies copies = Copies::per_rank);

/// The memory for the Replica of a DistributedOptimizer that has these settings.
FlatMemory training_memory(Backend& backend, Communicator& communicator,
                           const DeviceSettings& settings);
/// The same for any strategy. Full sharding needs the features, to find the model's blocks.
FlatMemory training_memory(Backend& backend, Communicator& communicator,
                           const DeviceSettings& settings, const Features& features);

}  // namespace ringtrain
