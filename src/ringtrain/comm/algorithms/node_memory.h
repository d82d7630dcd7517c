#pragma once

#include <optional>
#include <vector>

#include "ringtrain/comm/algorithms/collective.h"
#include "ringtrain/comm/algorithms/mailbox.h"
#include "ringtrain/comm/transport/topology.h"

namespace ringtrain {

/// What a rank shares with the others on its node: a board, and buffers.
class NodeMemory {
 public:
  /// This and allocate() wait for every rank of the job.
  NodeMemory(Transport& transport, const Topology& topology);

  /// See Communicator::allocate_shared().
  SharedBuffer allocate(DType dtype, int64_t elements, Copies copies);

  /// Nothing if each node has one rank, or if one of them has no memory to share.
  const std::optional<Board>& board() const { return board_; }
  bool holds(const Tensor& values) const { return find(values) != nullptr; }
  bool is_one_copy(const Tensor& values) const;
  /// Makes the collective one in shared memory, if it can be; and says so.
  bool adopt(Collective& collective) const;

 private:
  struct Buffer {
    Strided copies;
    int64_t bytes = 0;
    int64_t place = 0;  ///< Of its first byte, if all buffers lay end to end
  };

  const Buffer* find(const Tensor& values) const;

  Transport& transport_;
  const Topology& topology_;
  std::optional<Board> board_;
  std::string board_obstacle_;
  std::vector<Buffer> buffers_;
};

}  // namespace ringtrain
