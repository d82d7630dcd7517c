#pragma once

#include <cstdint>

namespace ringtrain {

/// A split's blocks laid end to end in a random order. A position counts examples along that line,
/// and a slot counts blocks. Any slot is computed on demand, so a rank pays only for its own.
class EpochOrder {
 public:
  EpochOrder(int64_t examples, int64_t block_size, uint64_t key);

  int64_t slot_at(int64_t position) const;
  /// The position at which a slot starts. The slot after the last starts at the end.
  int64_t start_of(int64_t slot) const;
  int64_t block_in(int64_t slot) const;

 private:
  int64_t block_size_;
  int64_t blocks_;
  int64_t missing_;  ///< How many examples the last block lacks
  uint64_t key_;
  int64_t last_blocks_slot_;
};

}  // namespace ringtrain
