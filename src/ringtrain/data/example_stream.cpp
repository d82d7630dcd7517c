#include "ringtrain/data/example_stream.h"

#include <algorithm>
#include <utility>

#include "ringtrain/core/integers.h"
#include "ringtrain/core/random.h"
#include "ringtrain/data/equal_parts.h"

namespace ringtrain {

std::vector<PlannedExample> ExampleStream::next() {
  std::vector<PlannedExample> examples;
  for (int64_t room = settings_.quota; position_ < settings_.end; ++position_) {
    if (position_ >= window_start_ + std::ssize(window_)) load_window();
    const PlannedExample& example = window_[position_ - window_start_];
    if (example.size.exceeds(settings_.max_length)) continue;
    if (example.size.targets > room && !examples.empty()) break;
    room -= example.size.targets;
    examples.push_back(example);
  }
  return examples;
}

void ExampleStream::load_window() {
  // Windows are of nearly equal size, so that the last one mixes as well as the others.
  const int64_t first_slot = order_.slot_at(settings_.first);
  const int64_t slots = order_.slot_at(settings_.end - 1) + 1 - first_slot;
  const int64_t windows = divide_up(slots, settings_.window_blocks);
  const int64_t window = part_with(order_.slot_at(position_) - first_slot, slots, windows);
  const int64_t from = first_slot + start_of_part(window, slots, windows);
  const int64_t to = first_slot + start_of_part(window + 1, slots, windows);

  std::vector<PlannedExample> examples;
  for (int64_t slot = from; slot < to; ++slot) {
    // The stream's first and last blocks may belong partly to its neighbours.
    const int64_t first = std::max(order_.start_of(slot), settings_.first);
    const int64_t end = std::min(order_.start_of(slot + 1), settings_.end);
    int64_t id = order_.block_in(slot) * split_->block_size() + first - order_.start_of(slot);
    for (const ExampleSize size : split_->sizes(id, end - first)) examples.push_back({id++, size});
  }
  window_start_ = std::max(order_.start_of(from), settings_.first);
  shuffle(examples, RandomStream(settings_.key, window_start_));
  window_ = std::move(examples);
}

}  // namespace ringtrain
