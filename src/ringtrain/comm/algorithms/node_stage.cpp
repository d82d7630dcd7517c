// Collectives in shared memory.
//
// The ranks of a node can access each other's copies of a shared buffer, so they send no messages.
// Each rank takes one part of the array, reads that part of every copy, and writes the sum back to
// every copy while it is still in registers. That takes one pass over memory and two waits: one
// until all ranks have arrived, and one until all have finished. Each sum is computed once, in rank
// order, so all ranks get bit-identical results.
//
// With several nodes, a rank first sums its part into its own copy only. Its rail then sums that
// part across the nodes, and the rank copies the result to the other ranks of its node.
//
// A reduce-scatter is the first half of this algorithm, and an all-gather is the second half. In
// those, a rank's parts are the blocks of the ranks on its rail.
//
// The values of a small all-reduce are copied to the mailbox instead, so they can be in any memory.
// On a single node every rank sums all of them, which saves the second wait. With several nodes,
// the first rank of each node sums them.

#include "ringtrain/comm/algorithms/node_stage.h"

#include <algorithm>

namespace ringtrain {

void NodeStage::start(const Collective& collective, std::span<const Extent> parts) {
  collective_ = &collective;
  parts_ = parts;
  slots_ = mailbox_.slots(terms().sequence);
  number_ = terms().sequence + 1;
  arrived_ = finished_ = 0;
  distributed_ = false;

  MailboxSlot& slot = own_slot();
  slot.label = collective.signature.label;
  if (uses_mailbox()) std::copy_n(values(), collective.values.bytes(), slot.values.data());
  slot.terms = terms();
  slot.posted.store(number_, std::memory_order_release);
}

bool NodeStage::collect() {
  if (!all_have_arrived()) return false;
  if (shares() && terms().operation != Operation::allgather) sum_parts();
  return true;
}

bool NodeStage::distribute() {
  if (!shares() || (uses_mailbox() && topology_.nodes == 1)) return true;
  if (!distributed_) {
    distribute_parts();
    own_slot().finished.store(number_, std::memory_order_release);
    distributed_ = true;
  }
  for (const size_t awaited = uses_mailbox() ? 1 : slots_.size(); finished_ < awaited;
       ++finished_) {
    if (slots_[finished_].finished.load(std::memory_order_acquire) != number_) return false;
  }
  if (uses_mailbox() && placement_.local_rank > 0) {
    std::copy_n(slots_[0].values.data(), collective_->values.bytes(), values());
  }
  return true;
}

template <class Visit>
void NodeStage::for_each_share(const Visit& visit) const {
  const HostThreads* threads = collective_->threads;
  for (const auto& [offset, bytes] : parts_) {
    threads != nullptr ? threads->divide(offset, bytes, visit) : visit(offset, bytes);
  }
}

bool NodeStage::all_have_arrived() {
  for (; arrived_ < slots_.size(); ++arrived_) {
    const MailboxSlot& slot = slots_[arrived_];
    if (slot.posted.load(std::memory_order_acquire) != number_) return false;
    if (slot.terms == terms()) continue;
    fail_on_mismatch(placement_, collective_->signature, topology_.local[arrived_],
                     {slot.terms, slot.label.data()});
  }
  return true;
}

void NodeStage::sum_parts() const {
  const Strided copies =
      uses_mailbox() ? Strided{slots_[0].values.data(), sizeof(MailboxSlot), placement_.local_size}
                     : collective_->copies;
  const bool is_final =
      !uses_mailbox() && topology_.nodes == 1 && terms().operation != Operation::reduce_scatter;
  const Strided sums = is_final ? copies : Strided{values()};
  for_each_share([&](int64_t offset, int64_t bytes) {
    sum_arrays(copies.from(offset), sums.from(offset), bytes, terms().dtype, terms().reduction);
  });
}

void NodeStage::distribute_parts() const {
  if (terms().operation == Operation::reduce_scatter) return;
  if (terms().operation != Operation::allgather && topology_.nodes == 1) return;
  const Strided copies = uses_mailbox() ? Strided{own_slot().values.data()} : collective_->copies;
  for_each_share([&](int64_t offset, int64_t bytes) {
    // Copy in segments, so that the source stays in cache for all of the copies.
    for (int64_t at = offset; at < offset + bytes; at += segment_bytes) {
      for (int index = 0; index < copies.count; ++index) {
        if (copies[index] == values()) continue;
        std::copy_n(values() + at, std::min(segment_bytes, offset + bytes - at),
                    copies[index] + at);
      }
    }
  });
}

}  // namespace ringtrain
