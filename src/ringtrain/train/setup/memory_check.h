#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/nn/optimizer.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// Refuses a model whose weights, gradients and optimizer state alone exceed the GPU's memory, or
/// the memory that this node's ranks may use. Call it before allocating them, because the kernel
/// would grant the memory and later kill the job without a message.
void refuse_oversized_model(const Parameters& parameters, const OptimizerSettings& optimizer,
                            DType compute, const DeviceInfo& device, const DeviceSettings& settings,
                            const Communicator& communicator);

}  // namespace ringtrain
