#include "ringtrain/data/batch_plan.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "ringtrain/core/error.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/random.h"

namespace ringtrain {
namespace {

/// Gives each example, longest first, to the part that has the fewest tokens so far.
std::vector<int64_t> balanced_owners(const std::vector<PlannedExample>& examples, int64_t parts) {
  std::vector<size_t> order(examples.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t index) { return examples[index].tokens(); });

  using Load = std::pair<int64_t, int64_t>;  // Tokens, part
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int64_t part = 0; part < std::min(parts, std::ssize(examples)); ++part) {
    loads.emplace(0, part);
  }
  std::vector<int64_t> owners(examples.size());
  for (const size_t index : order) {
    const auto [tokens, part] = loads.top();
    loads.pop();
    loads.emplace(tokens + examples[index].tokens(), part);
    owners[index] = part;
  }
  return owners;
}

}  // namespace

int64_t GlobalBatch::items() const {
  int64_t items = 0;
  for (const PlannedExample& example : examples) items += example.size.targets;
  return items;
}

int64_t GlobalBatch::count() const {
  int64_t count = items();
  for (const PlannedExample& example : examples) count -= example.size.unscored;
  return count;
}

std::vector<int64_t> GlobalBatch::share(int64_t part, int64_t parts) const {
  require(part >= 0 && part < parts, "there is no share ", part, " of ", parts);
  std::vector<int64_t> ids;
  ids.reserve(examples.size() / parts + 1);
  const bool all_equal = std::ranges::adjacent_find(examples, std::not_equal_to{},
                                                    &PlannedExample::tokens) == examples.end();
  if (all_equal) {  // As balancing would deal them, without the sort.
    for (size_t index = part; index < examples.size(); index += parts) {
      ids.push_back(examples[index].id);
    }
    return ids;
  }
  const std::vector<int64_t> owners = balanced_owners(examples, parts);
  for (size_t index = 0; index < examples.size(); ++index) {
    if (owners[index] == part) ids.push_back(examples[index].id);
  }
  return ids;
}

BatchPlan::BatchPlan(Split& split, const PlanSettings& settings, PlanPosition start)
    : split_(&split), settings_(settings), position_(start) {
  require(settings.global_batch_size > 0, "a batch plan needs a positive batch size");
  if (start.epoch < 0 || start.offset < 0 || start.offset > split.size()) {
    refuse("cannot go on from example ", start.offset, " of epoch ", start.epoch,
           ": the data set has ", counted(split.size(), "example"), ".");
  }
}

int64_t batches_per_epoch(Split& split, const PlanSettings& settings) {
  int64_t batches = 0;
  for (BatchPlan plan(split, settings); plan.position().epoch == 0; plan.next()) ++batches;
  return batches;
}

void refuse_if_nothing_fits(Split& split, int64_t max_length) {
  if (split.size() == 0) refuse("the data set has no examples.");
  if (split.count_longer_than(max_length) == split.size()) {
    refuse("every example is longer than max_length, which is ", max_length,
           ". Raise it with --hparams=max_length=N.");
  }
}

GlobalBatch BatchPlan::next() {
  while (peek() == nullptr) {
    refuse_if_nothing_fits(*split_, settings_.max_length);
    position_ = {position_.epoch + 1, 0};
  }

  GlobalBatch batch;
  int64_t room = settings_.global_batch_size;
  while (const PlannedExample* example = peek()) {
    if (example->size.targets > room && !batch.examples.empty()) return batch;
    room -= example->size.targets;
    batch.examples.push_back(*example);
    ++position_.offset;
  }
  position_ = {position_.epoch + 1, 0};
  return batch;
}

const PlannedExample* BatchPlan::peek() {
  for (const int64_t end = split_->size(); position_.offset < end; ++position_.offset) {
    if (position_.epoch != window_start_.epoch ||
        position_.offset >= window_start_.offset + std::ssize(window_)) {
      load_window();
    }
    const PlannedExample& example = window_[position_.offset - window_start_.offset];
    if (!example.size.exceeds(settings_.max_length)) return &example;
  }
  return nullptr;
}

void BatchPlan::load_window() {
  const int64_t block_size = split_->block_size();
  const int64_t blocks = divide_up(split_->size(), block_size);
  const auto size_of_block = [&](int64_t block) {
    return std::min(block_size, split_->size() - block * block_size);
  };
  const auto shuffle_if_seeded = [&](auto& items, uint64_t stream) {
    if (!settings_.shuffle_seed) return;
    const uint64_t key = derive_key(*settings_.shuffle_seed, concat("epoch ", position_.epoch));
    shuffle(items, RandomStream(key, stream));
  };

  if (position_.epoch != window_start_.epoch) {
    block_order_.resize(blocks);
    std::iota(block_order_.begin(), block_order_.end(), 0);
    shuffle_if_seeded(block_order_, 0);
    window_start_ = {position_.epoch, 0};
  }

  // Windows are of nearly equal size, so that the last one mixes as well as the others.
  const int64_t windows = divide_up(blocks, window_blocks);
  const auto blocks_of = [&](int64_t window) {
    return std::span(block_order_.begin() + blocks * window / windows,
                     block_order_.begin() + blocks * (window + 1) / windows);
  };
  int64_t window = 0;
  int64_t start = 0;
  for (;; ++window) {
    int64_t end = start;
    for (const int64_t block : blocks_of(window)) end += size_of_block(block);
    if (position_.offset < end) break;
    start = end;
  }

  window_.clear();
  window_start_.offset = start;
  for (const int64_t block : blocks_of(window)) {
    int64_t id = block * block_size;
    for (const ExampleSize size : split_->sizes(id, size_of_block(block))) {
      window_.push_back({id++, size});
    }
  }
  shuffle_if_seeded(window_, window + 1);
}

}  // namespace ringtrain
