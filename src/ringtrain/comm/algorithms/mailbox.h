#pragma once

#include <array>
#include <atomic>

#include "ringtrain/comm/algorithms/signature.h"
#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// What one rank tells the others on its node about one collective. Only that rank writes to it.
struct alignas(64) Notice {
  static constexpr int64_t max_bytes = 4096;

  /// The collective's sequence number plus one, once all but `finished` is written.
  std::atomic<int64_t> posted;
  Signature::Terms terms;
  /// A short all-reduce's. The first few come in one cache line with the fields above.
  std::array<std::byte, max_bytes> values;
  /// The same number, once the rank has left the others' memory alone for good.
  alignas(64) std::atomic<int64_t> finished;
  Signature::Label label;
};

/// The notices of a node's ranks, in memory that they share. It starts as zeros.
class Board {
 public:
  static size_t bytes_for(int local_ranks) { return turns * local_ranks * sizeof(Notice); }

  Board(std::byte* memory, int local_ranks)
      : notices_(reinterpret_cast<Notice*>(memory)), local_ranks_(local_ranks) {}

  /// By local rank.
  std::span<Notice> notices(int64_t sequence) const {
    return {notices_ + sequence % turns * local_ranks_, static_cast<size_t>(local_ranks_)};
  }

 private:
  // A lane takes two sets in turn. A rank comes back to one only after it has seen every notice in
  // the other, and those show that nobody reads the first any more.
  static constexpr size_t turns = 2 * lane_count;
  static_assert(std::atomic<int64_t>::is_always_lock_free,
                "a lock would not reach other processes");

  Notice* notices_;
  int local_ranks_;
};

}  // namespace ringtrain
