#pragma once

#include <cstdint>
#include <vector>

#include "ringtrain/data/batch_plan.h"
#include "ringtrain/data/epoch_order.h"

namespace ringtrain {

/// One stream's examples in one epoch: a range of the EpochOrder, shuffled within windows of
/// blocks.
class ExampleStream {
 public:
  struct Settings {
    int64_t first = 0;  ///< A position in the EpochOrder
    int64_t end = 0;
    int64_t window_blocks = 1;
    int64_t quota = 0;       ///< The images or target tokens that it adds to a batch
    int64_t max_length = 0;  ///< As in PlanSettings
    uint64_t key = 0;        ///< Of the shuffle within windows
  };

  ExampleStream(Split& split, const EpochOrder& order, const Settings& settings, int64_t offset)
      : split_(&split), order_(order), settings_(settings), position_(settings.first + offset) {}

  /// As many examples as fit in the quota, or else one. None once the stream has ended.
  std::vector<PlannedExample> next();
  /// After next(): whether no example is left.
  bool has_ended() const { return position_ == settings_.end; }
  /// How many of its examples are used up.
  int64_t offset() const { return position_ - settings_.first; }

 private:
  void load_window();

  Split* split_;
  EpochOrder order_;
  Settings settings_;
  int64_t position_;
  std::vector<PlannedExample> window_;
  int64_t window_start_ = 0;
};

}  // namespace ringtrain
