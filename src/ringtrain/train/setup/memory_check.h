#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/nn/optimizer.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// Refuses, with the estimate, a model whose weights, gradients and optimizer state alone exceed
/// the GPU, or the memory that this node's ranks may use. Call it before allocating them:
/// the kernel would grant the memory and kill the job later, without a word.
void refuse_oversized_model(const Parameters& parameters, const OptimizerSettings& optimizer,
                            DType compute, const DeviceInfo& device, const DeviceSettings& settings,
                            const Communicator& communicator);

}  // namespace ringtrain
