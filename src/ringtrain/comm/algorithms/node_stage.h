#pragma once

#include <vector>

#include "ringtrain/comm/algorithms/collective.h"
#include "ringtrain/comm/algorithms/mailbox.h"
#include "ringtrain/comm/algorithms/schedule.h"
#include "ringtrain/comm/transport/topology.h"

namespace ringtrain {

/// The part of a collective that takes place in a node's shared memory, before and after the
/// messages. No call blocks, and each returns whether its step is complete.
///
/// Every collective begins with the ranks comparing their signatures in the mailbox. Only the
/// `shared_memory` algorithm does more than that here.
class NodeStage {
 public:
  NodeStage(const Placement& placement, const Topology& topology, Mailbox mailbox)
      : placement_(placement), topology_(topology), mailbox_(mailbox) {}

  /// `parts` are the extents that this rank handles for its node. Both arguments must stay valid
  /// until the collective finishes.
  void start(const Collective& collective, std::span<const Extent> parts);
  /// Once all ranks of the node have arrived, sums this rank's parts of their copies. Throws if the
  /// ranks disagree.
  bool collect();
  /// Copies this rank's parts to the other ranks. It is complete once they have all done the same.
  bool distribute();

 private:
  bool all_have_arrived();
  /// Calls visit(offset, bytes) on each thread's share of each part.
  template <class Visit>
  void for_each_share(const Visit& visit) const;
  void sum_parts() const;
  void distribute_parts() const;

  const Signature::Terms& terms() const { return collective_->signature.terms; }
  bool shares() const {
    return terms().algorithm == AllreduceAlgorithm::shared_memory && !collective_->staged;
  }
  /// Whether the values travel through the mailbox.
  bool uses_mailbox() const { return shares() && collective_->copies.first == nullptr; }
  std::byte* values() const { return static_cast<std::byte*>(collective_->values.raw()); }
  MailboxSlot& own_slot() const { return slots_[placement_.local_rank]; }

  const Placement& placement_;
  const Topology& topology_;
  Mailbox mailbox_;

  const Collective* collective_ = nullptr;
  std::span<const Extent> parts_;
  std::span<MailboxSlot> slots_;
  int64_t number_ = 0;  ///< The sequence number plus one, as in the slots
  size_t arrived_ = 0;
  size_t finished_ = 0;
  bool distributed_ = false;
};

}  // namespace ringtrain
