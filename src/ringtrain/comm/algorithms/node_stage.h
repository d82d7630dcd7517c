#pragma once

#include <vector>

#include "ringtrain/comm/algorithms/collective.h"
#include "ringtrain/comm/algorithms/mailbox.h"
#include "ringtrain/comm/algorithms/schedule.h"
#include "ringtrain/comm/transport/topology.h"

namespace ringtrain {

/// The part of a collective that takes place in a node's shared memory, before and after its
/// messages. No call blocks; each says whether its step is complete.
///
/// Every collective begins with the ranks comparing signatures on the board. Only those with the
/// algorithm `shared_memory` do more here.
class NodeStage {
 public:
  NodeStage(const Placement& placement, const Topology& topology, Board board)
      : placement_(placement), topology_(topology), board_(board) {}

  /// `parts` are what this rank does for its node. Both arguments must last until the end.
  void start(const Collective& collective, std::span<const Extent> parts);
  /// Once all of the node's ranks have come, sums their parts into this rank's values. Throws if
  /// they disagree.
  bool collect();
  /// Gives the parts to the others, and is complete once they have all done so.
  bool distribute();

 private:
  bool all_have_come();
  void sum_parts() const;
  void hand_out_parts() const;

  const Signature::Terms& terms() const { return collective_->signature.terms; }
  bool shares() const { return terms().algorithm == AllreduceAlgorithm::shared_memory; }
  /// Whether the values travel in the notices.
  bool on_board() const { return shares() && collective_->copies.first == nullptr; }
  std::byte* values() const { return static_cast<std::byte*>(collective_->values.raw()); }
  Notice& own_notice() const { return notices_[placement_.local_rank]; }

  const Placement& placement_;
  const Topology& topology_;
  Board board_;

  const Collective* collective_ = nullptr;
  std::span<const Extent> parts_;
  std::span<Notice> notices_;
  int64_t number_ = 0;  ///< As notices give it
  size_t come_ = 0;
  size_t finished_ = 0;
  bool handed_out_ = false;
};

}  // namespace ringtrain
