#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "ringtrain/comm/communicator.h"
#include "ringtrain/data/prefetch_thread.h"
#include "ringtrain/data/share_plan.h"

namespace ringtrain {

/// A rank's training examples, which another thread plans and reads ahead. An error in that thread
/// is thrown by the call that needs its result. Nothing else may use the split meanwhile.
///
/// With streams, no rank knows the whole batch. So each step all-reduces the next step's counts,
/// which overlaps with its computation.
class InputPipeline {
 public:
  struct Settings {
    PlanSettings plan;
    int64_t micro_batches = 1;
    PlanPosition position;
    std::vector<int64_t> stream_offsets;  ///< See make_share_plan()
    std::optional<int64_t> epochs;        ///< Later epochs are not read ahead.
  };
  /// Of a global batch: see GlobalBatch.
  struct Counts {
    int64_t items = 0;
    int64_t count = 0;
  };

  InputPipeline(Split& split, const Settings& settings, Communicator& communicator);

  // All ranks call these in this order, with one next_micro_batch() for each micro-batch.
  Counts begin_step();
  Examples next_micro_batch();
  void end_step();

  /// Where the next step starts, whatever has been read ahead.
  PlanPosition position() const { return position_; }
  /// The rest of that position. All ranks call this together.
  std::vector<int64_t> gather_stream_offsets();

 private:
  /// What the ranks sum for a step.
  struct Sums {
    int64_t items = 0;
    int64_t count = 0;
    int64_t offset = 0;
    int64_t unfinished_ranks = 0;  ///< Those that have more of this epoch after the step
  };

  void start_prefetching();
  void submit_plan();
  void submit_read();
  void take_share();
  /// Whether this rank's streams have ended while the epoch continues.
  bool has_run_out() const { return share_.next.epoch > position_.epoch; }
  Sums own_next_sums() const;
  void start_sum();

  Split& split_;
  Communicator& communicator_;
  int64_t micro_batches_;
  int64_t streams_;
  int64_t epochs_;
  std::unique_ptr<SharePlan> plan_;
  Examples no_examples_;

  PlanPosition position_;
  Share share_;           ///< The latest one that a step has taken
  bool is_idle_ = false;  ///< Whether this step has no share, because this rank has run out
  size_t micro_batches_taken_ = 0;
  Sums next_sums_;
  std::optional<Communicator::Ticket> sum_ticket_;

  std::deque<std::shared_future<Share>> shares_;
  std::shared_future<Share> share_to_read_;
  int64_t reads_submitted_ = 0;
  std::deque<std::future<std::optional<Examples>>> reads_;
  PrefetchThread thread_;  ///< Last, because its tasks use the other members
};

}  // namespace ringtrain
