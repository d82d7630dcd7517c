#pragma once

#include <optional>
#include <vector>

#include "ringtrain/comm/algorithms/collective.h"
#include "ringtrain/comm/algorithms/mailbox.h"
#include "ringtrain/comm/algorithms/staging.h"
#include "ringtrain/comm/communicator.h"
#include "ringtrain/comm/transport/topology.h"

namespace ringtrain {

/// The memory that a rank shares with the other ranks of its node: a mailbox, a staging area and
/// buffers.
class NodeMemory {
 public:
  /// The constructor and allocate() wait for every rank of the job.
  NodeMemory(Transport& transport, const Topology& topology);

  /// See Communicator::allocate_shared().
  SharedBuffer allocate(DType dtype, int64_t elements, Copies copies);

  /// Empty if every node has only one rank, or if any node cannot provide shared memory.
  const std::optional<Mailbox>& mailbox() const { return mailbox_; }
  /// Null unless all ranks share one mailbox.
  Staging* staging() { return staging_ ? &*staging_ : nullptr; }
  bool holds(const Tensor& values) const { return find(values) != nullptr; }
  bool is_one_copy(const Tensor& values) const;
  /// Replaces `automatic` with the shared-memory algorithm if possible, and otherwise with one that
  /// sends messages.
  void choose_algorithm(Collective& collective) const;

 private:
  struct Buffer {
    Strided copies;
    int64_t bytes = 0;
    int64_t place = 0;  ///< The offset of its first byte if all buffers were concatenated
  };

  bool try_shared_memory(Collective& collective) const;
  const Buffer* find(const Tensor& values) const;

  Transport& transport_;
  const Topology& topology_;
  std::optional<Mailbox> mailbox_;
  std::optional<Staging> staging_;
  std::string mailbox_obstacle_;
  std::vector<Buffer> buffers_;
};

}  // namespace ringtrain
