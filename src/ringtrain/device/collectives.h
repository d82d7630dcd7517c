#pragma once

#include <cstddef>
#include <vector>

#include "ringtrain/device/reduction.h"
#include "ringtrain/device/tensor.h"

namespace ringtrain {

/// How one rank joins the others' devices.
struct CollectiveGroup {
  std::vector<std::byte> id;  ///< One rank's Backend::new_group_id(), sent to all
  int rank = 0;
  int ranks = 1;
  bool ring_only = false;
};

/// Collectives between devices, queued on Stream::collective. They work in place, and every rank
/// queues the same ones in the same order. Must be destroyed before its backend.
class DeviceCollectives {
 public:
  virtual ~DeviceCollectives() = default;

  /// For memory that a program allocated itself: refuses it unless it is this device's, and makes
  /// later collectives wait for the work that is queued on the program's stream.
  virtual void admit(const Tensor& values, void* stream) = 0;

  virtual void allreduce(const Tensor& values, Reduction reduction) = 0;
  // These two cut the values into one equal block for each rank.
  /// Each rank gets the result for its own block.
  virtual void reduce_scatter(const Tensor& values, Reduction reduction) = 0;
  virtual void allgather(const Tensor& values) = 0;
  virtual void broadcast(const Tensor& values, int root) = 0;
  /// Not in place. The offsets give each rank's block, in elements.
  virtual void alltoall(const Tensor& values, std::span<const int64_t> sent, const Tensor& results,
                        std::span<const int64_t> received) = 0;
  /// Only the ranks that are named take part in this one. Either tensor may be absent.
  virtual void sendrecv(const Tensor& values, int to, const Tensor& results, int from) = 0;
};

}  // namespace ringtrain
