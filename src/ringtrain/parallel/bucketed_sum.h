#pragma once

#include "ringtrain/nn/replica.h"
#include "ringtrain/parallel/device_settings.h"
#include "ringtrain/parallel/gradient_sum.h"

namespace ringtrain {

/// The strategies in which every rank has all weights and gradients.
///
/// The flat gradient buffer is divided into buckets. The all-reduce of a bucket starts as soon as
/// it and all earlier buckets are complete, so the ranks agree on the order without negotiating.
///
/// With `mirrored`, every rank gets all sums and makes the same update. With `sharded` (ZeRO-1),
/// each bucket is divided into one block per rank. A rank gets the sum of its block, updates those
/// weights, and sends them to the other ranks.
std::unique_ptr<GradientSum> make_bucketed_sum(Communicator& communicator, const Replica& replica,
                                               const DeviceSettings& device);

}  // namespace ringtrain
