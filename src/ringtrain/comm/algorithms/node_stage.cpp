// Collectives in shared memory.
//
// The ranks of a node can reach each other's copies of a shared buffer, so nothing is sent. Each
// takes a part of the array, reads that part of every copy, and writes the sum back to every copy
// while it is still in registers. That is one pass over memory, and two waits: until all have come,
// and until all have finished. A sum is made once, in the order of the ranks, so all get its bits.
//
// With several nodes, a rank first sums its part into its own copy alone. Its rail then sums that
// part between the nodes, and the rank copies the result to its neighbours.
//
// A reduce-scatter is the first half of this and an all-gather the second; there a rank's parts are
// the blocks of the ranks on its rail.
//
// A short all-reduce is copied to the board instead, so it can come from any memory. On one node
// every rank sums all of it, which spares the second wait. On several, each node's first rank does.

#include "ringtrain/comm/algorithms/node_stage.h"

#include <algorithm>

namespace ringtrain {

void NodeStage::start(const Collective& collective, std::span<const Extent> parts) {
  collective_ = &collective;
  parts_ = parts;
  notices_ = board_.notices(terms().sequence);
  number_ = terms().sequence + 1;
  come_ = finished_ = 0;
  handed_out_ = false;

  Notice& notice = own_notice();
  notice.label = collective.signature.label;
  if (on_board()) std::copy_n(values(), collective.values.bytes(), notice.values.data());
  notice.terms = terms();
  notice.posted.store(number_, std::memory_order_release);
}

bool NodeStage::collect() {
  if (!all_have_come()) return false;
  if (shares() && terms().operation != Operation::allgather) sum_parts();
  return true;
}

bool NodeStage::distribute() {
  if (!shares() || (on_board() && topology_.nodes == 1)) return true;
  if (!handed_out_) {
    hand_out_parts();
    own_notice().finished.store(number_, std::memory_order_release);
    handed_out_ = true;
  }
  for (const size_t awaited = on_board() ? 1 : notices_.size(); finished_ < awaited; ++finished_) {
    if (notices_[finished_].finished.load(std::memory_order_acquire) != number_) return false;
  }
  if (on_board() && placement_.local_rank > 0) {
    std::copy_n(notices_[0].values.data(), collective_->values.bytes(), values());
  }
  return true;
}

bool NodeStage::all_have_come() {
  for (; come_ < notices_.size(); ++come_) {
    const Notice& notice = notices_[come_];
    if (notice.posted.load(std::memory_order_acquire) != number_) return false;
    if (notice.terms == terms()) continue;
    fail_on_mismatch(placement_, collective_->signature, topology_.local[come_],
                     {notice.terms, notice.label.data()});
  }
  return true;
}

void NodeStage::sum_parts() const {
  const Strided copies =
      on_board() ? Strided{notices_[0].values.data(), sizeof(Notice), placement_.local_size}
                 : collective_->copies;
  const bool is_final =
      !on_board() && topology_.nodes == 1 && terms().operation != Operation::reduce_scatter;
  const Strided sums = is_final ? copies : Strided{values()};
  for (const auto& [offset, bytes] : parts_) {
    sum_arrays(copies.from(offset), sums.from(offset), bytes, terms().dtype, terms().reduction);
  }
}

void NodeStage::hand_out_parts() const {
  if (terms().operation == Operation::reduce_scatter) return;
  if (terms().operation != Operation::allgather && topology_.nodes == 1) return;
  const Strided copies = on_board() ? Strided{own_notice().values.data()} : collective_->copies;
  for (const auto& [offset, bytes] : parts_) {
    // In segments, which stay in cache for all of the copies.
    for (int64_t at = offset; at < offset + bytes; at += segment_bytes) {
      for (int index = 0; index < copies.count; ++index) {
        if (copies[index] == values()) continue;
        std::copy_n(values() + at, std::min(segment_bytes, offset + bytes - at),
                    copies[index] + at);
      }
    }
  }
}

}  // namespace ringtrain
