#pragma once

#include <optional>
#include <vector>

#include "ringtrain/data/split.h"

namespace ringtrain {

struct PlannedExample {
  int64_t id = 0;
  ExampleSize size;

  int64_t tokens() const { return int64_t{size.inputs} + size.targets; }
};

/// One step's examples, for all ranks together.
struct GlobalBatch {
  std::vector<PlannedExample> examples;

  /// Images or target tokens.
  int64_t items() const;
  /// The items that the loss is averaged over.
  int64_t count() const;
  /// The ids in one of `parts` disjoint shares, which are balanced by tokens and may be empty.
  std::vector<int64_t> share(int64_t part, int64_t parts) const;
};

/// Where the next batch starts. A checkpoint stores it.
struct PlanPosition {
  int64_t epoch = 0;
  int64_t offset = 0;  ///< Examples of this epoch's order that are used up

  bool operator==(const PlanPosition&) const = default;
};

struct PlanSettings {
  int64_t global_batch_size = 0;  ///< Images or target tokens. A longer example is a batch alone.
  int64_t max_length = 0;         ///< Examples with a longer side are left out; zero for no limit
  std::optional<uint64_t> shuffle_seed;  ///< Without one, examples come in their stored order
};

/// The order of a split's examples and their division into batches. It knows nothing of ranks, so
/// every rank derives the same plan. An epoch uses each example once; its last batch may be short,
/// and leaves the position at the start of the next epoch.
///
/// Each epoch shuffles the split's blocks, and then the examples within each window of blocks. So
/// memory is bounded and reads are large, and a split of one window is shuffled fully.
///
/// Released checkpoints resume in this order, so it must never change. A new run on a larger split
/// uses stream_plan.h.
class BatchPlan {
 public:
  BatchPlan(Split& split, const PlanSettings& settings, PlanPosition start = {});

  /// Never empty: refuses a split that has no example to give.
  GlobalBatch next();
  PlanPosition position() const { return position_; }

 private:
  /// The example at the position, after moving past those that are too long. Null at an epoch's
  /// end.
  const PlannedExample* peek();
  void load_window();

  Split* split_;
  PlanSettings settings_;
  PlanPosition position_;

  std::vector<int64_t> block_order_;
  std::vector<PlannedExample> window_;
  PlanPosition window_start_{.epoch = -1};
};

/// The number of batches in the first epoch. With examples of several lengths, others differ a
/// little.
int64_t batches_per_epoch(Split& split, const PlanSettings& settings);

void refuse_if_nothing_fits(Split& split, int64_t max_length);

}  // namespace ringtrain
