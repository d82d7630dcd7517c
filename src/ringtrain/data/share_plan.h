#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ringtrain/data/batch_plan.h"

namespace ringtrain {

/// Whose share of the batches is planned.
struct Consumer {
  int64_t rank = 0;
  int64_t ranks = 1;
  int64_t micro_batches = 1;
};

/// One rank's part of a step.
struct Share {
  int64_t epoch = 0;
  std::vector<std::vector<int64_t>> micro_batches;  ///< Their ids; any of them may be empty

  // A BatchPlan gives these three for the whole global batch. With streams they cover this rank
  // alone: the counts must be summed, and the epoch ends when it has ended for every rank.
  int64_t items = 0;  ///< As in GlobalBatch
  int64_t count = 0;
  PlanPosition next;  ///< The start of the next epoch, if this is the last share of one

  /// How far the streams from `first_stream` on have come. Only one rank reports each stream.
  std::vector<int64_t> stream_offsets{};
  int64_t first_stream = 0;
};

/// Plans one rank's shares, without communication.
class SharePlan {
 public:
  virtual ~SharePlan() = default;
  virtual Share next() = 0;
};

/// Gives the plan of stream_plan.h, with one stream for each of `stream_offsets`. If there are
/// none, it deals out the batches of a BatchPlan.
std::unique_ptr<SharePlan> make_share_plan(Split& split, const PlanSettings& settings,
                                           const Consumer& consumer, PlanPosition start,
                                           const std::vector<int64_t>& stream_offsets);

}  // namespace ringtrain
