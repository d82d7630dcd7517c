#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ringtrain/data/share_plan.h"

/// The batch plan of a large split, in which a rank's work follows its own share.
///
/// An epoch's shuffled blocks are cut into streams, and a global batch is the next quota of
/// examples from each. Neither depends on the ranks. The quotas lie end to end, and each rank takes
/// an equal length of that line. So a rank plans and reads only the streams that it overlaps, and
/// ranks that overlap the same stream divide its examples in proportion.
///
/// Checkpoints store offsets into the streams, so any change to this order needs a new plan name.
namespace ringtrain {

/// The offsets that a new run starts with. There are none if the split fits one window, or if the
/// batch is too small for two streams. Such a run uses a BatchPlan.
std::vector<int64_t> initial_stream_offsets(Split& split, int64_t global_batch_size,
                                            int64_t max_length = 0);

/// A rank whose streams have ended continues with the next epoch, even if other ranks' have not.
std::unique_ptr<SharePlan> make_stream_plan(Split& split, const PlanSettings& settings,
                                            const Consumer& consumer, PlanPosition start,
                                            const std::vector<int64_t>& stream_offsets);

/// Like batches_per_epoch() for a BatchPlan.
int64_t batches_per_epoch(Split& split, const PlanSettings& settings, int64_t streams);

}  // namespace ringtrain
