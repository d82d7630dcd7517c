#pragma once

#include <array>
#include <atomic>

#include "ringtrain/comm/algorithms/signature.h"
#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// The message that one rank leaves for the other ranks of its node about one collective. Only that
/// rank writes to it.
struct alignas(64) MailboxSlot {
  static constexpr int64_t max_bytes = 4096;

  /// Set to the collective's sequence number plus one, after every field but `finished` is written.
  std::atomic<int64_t> posted;
  Signature::Terms terms;
  /// The values of a small all-reduce. The first few share a cache line with the fields above.
  std::array<std::byte, max_bytes> values;
  /// Set to the same number when this rank no longer accesses the other ranks' memory.
  alignas(64) std::atomic<int64_t> finished;
  Signature::Label label;
};

/// The slots of a node's ranks, in shared memory that starts out as zeros.
class Mailbox {
 public:
  static size_t bytes_for(int local_ranks) { return slot_sets * local_ranks * sizeof(MailboxSlot); }

  Mailbox(std::byte* memory, int local_ranks)
      : slots_(reinterpret_cast<MailboxSlot*>(memory)), local_ranks_(local_ranks) {}

  /// The slots for one collective, indexed by local rank.
  std::span<MailboxSlot> slots(int64_t sequence) const {
    return {slots_ + sequence % slot_sets * local_ranks_, static_cast<size_t>(local_ranks_)};
  }

 private:
  // Each channel alternates between two sets of slots. A rank reuses a set only after it has seen
  // every rank post in the other set, which proves that no rank still reads this one.
  static constexpr size_t slot_sets = 2 * channel_count;
  static_assert(std::atomic<int64_t>::is_always_lock_free,
                "a lock would not reach other processes");

  MailboxSlot* slots_;
  int local_ranks_;
};

}  // namespace ringtrain
