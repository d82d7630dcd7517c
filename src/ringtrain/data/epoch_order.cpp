#include "ringtrain/data/epoch_order.h"

#include <bit>
#include <utility>

#include "ringtrain/core/integers.h"
#include "ringtrain/core/random.h"

namespace ringtrain {
namespace {

/// A random permutation of 0 .. count - 1. A Feistel network permutes all numbers of a given width
/// in bits, and is applied again until its result is below `count` (cycle walking).
uint64_t permuted(uint64_t index, uint64_t count, uint64_t key) {
  constexpr uint64_t rounds = 6;
  const auto half_bits = (std::bit_width(count) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half_bits) - 1;
  for (;;) {
    uint64_t left = index >> half_bits;
    uint64_t right = index & mask;
    for (uint64_t round = 1; round <= rounds; ++round) {
      left ^= philox(key, right, round)[0] & mask;
      std::swap(left, right);
    }
    index = left << half_bits | right;
    if (index < count) return index;
  }
}

}  // namespace

// The last block may be short. It gets its slot separately, so that positions need no search.
EpochOrder::EpochOrder(int64_t examples, int64_t block_size, uint64_t key)
    : block_size_(block_size),
      blocks_(divide_up(examples, block_size)),
      missing_(blocks_ * block_size - examples),
      key_(key),
      last_blocks_slot_(static_cast<int64_t>(RandomStream(key).below(blocks_))) {}

int64_t EpochOrder::slot_at(int64_t position) const {
  return (position + (position >= start_of(last_blocks_slot_ + 1) ? missing_ : 0)) / block_size_;
}

int64_t EpochOrder::start_of(int64_t slot) const {
  return slot * block_size_ - (slot > last_blocks_slot_ ? missing_ : 0);
}

int64_t EpochOrder::block_in(int64_t slot) const {
  if (slot == last_blocks_slot_) return blocks_ - 1;
  const int64_t among_others = slot > last_blocks_slot_ ? slot - 1 : slot;
  return static_cast<int64_t>(permuted(among_others, blocks_ - 1, key_));
}

}  // namespace ringtrain
