#include "ringtrain/data/stream_plan.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <queue>
#include <utility>

#include "ringtrain/core/error.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/random.h"
#include "ringtrain/data/equal_parts.h"
#include "ringtrain/data/example_stream.h"

namespace ringtrain {
namespace {

/// Each stream keeps a block in memory, and one rank may have all the streams.
constexpr int64_t max_streams = 4096;
constexpr int64_t min_examples_per_quota = 8;
/// With several lengths, each quota leaves about half an example unfilled.
constexpr int64_t min_ragged_examples_per_quota = 32;
constexpr int64_t min_mixed_blocks = 256;

/// The targets of a typical example. Only efficiency depends on them, so a sample is enough.
struct Lengths {
  int64_t mean = 1;
  bool are_equal = true;
  bool depend_on_place = false;  ///< As in a split that is sorted by length or by source
};

Lengths sample_lengths(Split& split) {
  constexpr int64_t runs = 16;
  const int64_t run_length = std::min<int64_t>(64, split.size());
  std::vector<int64_t> lengths;
  std::vector<int64_t> sums;
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t first = start_of_part(run, split.size() - run_length, runs - 1);
    for (const ExampleSize size : split.sizes(first, run_length)) lengths.push_back(size.targets);
    sums.push_back(std::reduce(lengths.end() - run_length, lengths.end()));
  }
  const int64_t mean = std::reduce(lengths.begin(), lengths.end()) / std::ssize(lengths);
  return {std::max<int64_t>(mean, 1), std::ranges::count(lengths, mean) == std::ssize(lengths),
          std::ranges::max(sums) > 3 * std::ranges::min(sums)};
}

/// How a global batch, and the epoch, are divided among the streams. The batch is measured in
/// units: examples if they have one length, so that no quota has a remainder, and otherwise tokens.
class StreamLayout {
 public:
  StreamLayout(Split& split, const PlanSettings& settings, int64_t streams)
      : split_(split),
        settings_(settings),
        streams_(streams),
        lengths_(sample_lengths(split)),
        unit_(lengths_.are_equal ? lengths_.mean : 1),
        units_(settings.global_batch_size / unit_) {
    if (streams > units_) {
      refuse("a global batch of ", grouped(settings.global_batch_size), " cannot have ",
             counted(streams, "stream"), '.');
    }
  }

  int64_t units() const { return units_; }
  int64_t first_unit(int64_t stream) const { return start_of_part(stream, units_, streams_); }
  int64_t stream_with(int64_t unit) const { return part_with(unit, units_, streams_); }
  int64_t examples_in(int64_t stream) const { return start(stream + 1) - start(stream); }

  /// The blocks that a stream may read while another still needs one of its own.
  int64_t cached_blocks_per_stream() const {
    const int64_t examples_per_quota = settings_.global_batch_size / lengths_.mean / streams_;
    return 2 * blocks_per_window() + examples_per_quota / split_.block_size();
  }

  ExampleStream open(int64_t stream, int64_t epoch, int64_t offset) const {
    const uint64_t key = derive_key(settings_.shuffle_seed.value_or(0), concat("epoch ", epoch));
    return {split_,
            EpochOrder(split_.size(), split_.block_size(), derive_key(key, "blocks")),
            {.first = start(stream),
             .end = start(stream + 1),
             .window_blocks = blocks_per_window(),
             .quota = (first_unit(stream + 1) - first_unit(stream)) * unit_,
             .max_length = settings_.max_length,
             .key = derive_key(key, "windows")},
            offset};
  }

 private:
  /// A stream's length is in proportion to its quota, so that the streams end together.
  int64_t start(int64_t stream) const {
    return start_of_part(first_unit(stream), split_.size(), units_);
  }
  /// The streams together draw on at least as many blocks as a BatchPlan does.
  int64_t blocks_per_window() const { return divide_up(window_blocks, streams_); }

  Split& split_;
  PlanSettings settings_;
  int64_t streams_;
  Lengths lengths_;
  int64_t unit_;
  int64_t units_;
};

/// Gives each example, longest first, to the part that is furthest below its proportion of the
/// tokens. Returns the examples of `own`.
std::vector<PlannedExample> deal(std::vector<PlannedExample> examples,
                                 const std::vector<int64_t>& weights, size_t own) {
  if (weights.size() == 1) return examples;
  std::ranges::stable_sort(examples, std::greater{}, &PlannedExample::tokens);
  int64_t tokens = 0;
  for (const PlannedExample& example : examples) tokens += example.tokens();
  const int64_t total_weight = std::reduce(weights.begin(), weights.end());

  std::priority_queue<std::pair<WideInteger, size_t>> rooms;  // In tokens times total_weight
  for (size_t part = 0; part < weights.size(); ++part) {
    if (weights[part] > 0) rooms.emplace(WideInteger{tokens} * weights[part], part);
  }
  std::vector<PlannedExample> kept;
  for (const PlannedExample& example : examples) {
    const auto [room, part] = rooms.top();
    rooms.pop();
    rooms.emplace(room - WideInteger{example.tokens()} * total_weight, part);
    if (part == own) kept.push_back(example);
  }
  return kept;
}

class StreamPlan final : public SharePlan {
 public:
  StreamPlan(Split& split, const PlanSettings& settings, const Consumer& consumer,
             PlanPosition start, const std::vector<int64_t>& offsets)
      : layout_(split, settings, std::ssize(offsets)), consumer_(consumer), epoch_(start.epoch) {
    check(start, offsets);
    const int64_t first = first_unit_of(consumer.rank);
    const int64_t end = first_unit_of(consumer.rank + 1);
    if (first == end) return;  // There are more ranks than examples in a batch.
    for (int64_t index = layout_.stream_with(first); layout_.first_unit(index) < end; ++index) {
      streams_.push_back(open(index, offsets[index]));
    }
    split.reserve_blocks(std::ssize(streams_) * layout_.cached_blocks_per_stream());
  }

  Share next() override {
    Share share{.epoch = epoch_};
    GlobalBatch own;
    bool has_ended = true;
    for (OwnStream& stream : streams_) {
      const auto examples = deal(stream.examples.next(), stream.weights, stream.own_part);
      own.examples.insert(own.examples.end(), examples.begin(), examples.end());
      has_ended = has_ended && stream.examples.has_ended();
      if (stream.own_part > 0) continue;
      if (share.stream_offsets.empty()) share.first_stream = stream.index;
      share.stream_offsets.push_back(stream.examples.offset());
    }
    for (int64_t index = 0; index < consumer_.micro_batches; ++index) {
      share.micro_batches.push_back(own.share(index, consumer_.micro_batches));
    }
    share.items = own.items();
    share.count = own.count();
    if (has_ended) {
      share.next = {++epoch_, 0};
      for (OwnStream& stream : streams_) stream.examples = layout_.open(stream.index, epoch_, 0);
    } else {
      share.next = {epoch_, std::reduce(share.stream_offsets.begin(), share.stream_offsets.end())};
    }
    return share;
  }

 private:
  struct OwnStream {
    int64_t index;
    ExampleStream examples;
    std::vector<int64_t> weights;  ///< The units of its quota that each overlapping rank has
    size_t own_part;               ///< This rank's place among those
  };

  int64_t first_unit_of(int64_t rank) const {
    return start_of_part(rank, layout_.units(), consumer_.ranks);
  }

  OwnStream open(int64_t index, int64_t offset) const {
    const int64_t first = layout_.first_unit(index);
    const int64_t end = layout_.first_unit(index + 1);
    const int64_t first_rank = part_with(first, layout_.units(), consumer_.ranks);
    std::vector<int64_t> weights;
    for (int64_t rank = first_rank; first_unit_of(rank) < end; ++rank) {
      weights.push_back(std::min(first_unit_of(rank + 1), end) -
                        std::max(first_unit_of(rank), first));
    }
    return {index, layout_.open(index, epoch_, offset), std::move(weights),
            static_cast<size_t>(consumer_.rank - first_rank)};
  }

  void check(PlanPosition start, const std::vector<int64_t>& offsets) const {
    bool fits = start.epoch >= 0;
    for (int64_t index = 0; index < std::ssize(offsets); ++index) {
      fits = fits && offsets[index] >= 0 && offsets[index] <= layout_.examples_in(index);
    }
    if (fits && std::reduce(offsets.begin(), offsets.end()) == start.offset) return;
    refuse("cannot resume from example ", start.offset, " of epoch ", start.epoch,
           ": the checkpoint's stream_offsets do not fit that position or the data set.");
  }

  StreamLayout layout_;
  Consumer consumer_;
  int64_t epoch_;
  std::vector<OwnStream> streams_;
};

}  // namespace

std::vector<int64_t> initial_stream_offsets(Split& split, int64_t global_batch_size,
                                            int64_t max_length) {
  if (split.size() <= window_blocks * split.block_size()) return {};
  const Lengths lengths = sample_lengths(split);
  const int64_t quotas =
      global_batch_size / lengths.mean /
      (lengths.are_equal ? min_examples_per_quota : min_ragged_examples_per_quota);
  if (quotas < 2) return {};
  // A power of two, because most jobs have such a number of ranks, which then share no stream.
  auto streams =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(quotas, max_streams))));
  const auto suits = [&] {
    if (lengths.are_equal) return true;
    // A stream of few, unlike blocks would end long before or after the others.
    if (lengths.depend_on_place && split.size() / split.block_size() < min_mixed_blocks * streams) {
      return false;
    }
    // An example beyond the quota would make a rank's micro-batch larger than was asked for.
    const int64_t quota = global_batch_size / streams;
    return (max_length > 0 && max_length <= quota) || split.count_longer_than(quota) == 0;
  };
  while (streams > 1 && !suits()) streams /= 2;
  return std::vector<int64_t>(streams > 1 ? streams : 0);
}

std::unique_ptr<SharePlan> make_stream_plan(Split& split, const PlanSettings& settings,
                                            const Consumer& consumer, PlanPosition start,
                                            const std::vector<int64_t>& stream_offsets) {
  // Without a limit every example fits, and a split may need a full scan to count them.
  if (settings.max_length > 0 || split.size() == 0) {
    refuse_if_nothing_fits(split, settings.max_length);
  }
  return std::make_unique<StreamPlan>(split, settings, consumer, start, stream_offsets);
}

int64_t batches_per_epoch(Split& split, const PlanSettings& settings, int64_t streams) {
  if (streams == 0) return batches_per_epoch(split, settings);
  const StreamLayout layout(split, settings, streams);
  int64_t longest = 0;
  for (int64_t index = 0; index < streams; ++index) {
    int64_t batches = 0;
    for (ExampleStream stream = layout.open(index, 0, 0); !stream.next().empty();) ++batches;
    longest = std::max(longest, batches);
  }
  return longest;
}

}  // namespace ringtrain
