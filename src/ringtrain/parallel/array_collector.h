#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/device/allocator.h"
#include "ringtrain/nn/parameters.h"

namespace ringtrain {

/// Brings fp32 arrays that are spread over the ranks to rank 0, one at a time, so that no rank ever
/// holds all of them.
class ArrayCollector {
 public:
  struct Array {
    std::string name;
    Shape shape;
    std::vector<ArrayPart> parts;  ///< This rank's. Exactly one rank gives each element.
  };

  /// Waits for every rank.
  ArrayCollector(Backend& backend, Communicator& communicator, std::vector<Array> arrays);

  const std::vector<Array>& arrays() const { return arrays_; }
  /// Of this rank's parts.
  int64_t own_bytes() const;
  /// What collect() allocates on rank 0, which is nothing if that has the array in host memory.
  int64_t bytes_to_collect(size_t index) const;

  /// Copies this rank's parts to host memory, from where collect() then takes them.
  void take_snapshot();
  /// Makes collect() take the present values again. The snapshot's memory is kept for the next one.
  void leave_snapshot() { uses_snapshot_ = false; }
  bool has_snapshot_memory() const { return static_cast<bool>(snapshot_); }

  /// Every rank calls this. Rank 0 gets the array, in host memory, and must drop it on this thread.
  Tensor collect(size_t index);

 private:
  struct RemotePart {
    int rank;
    int64_t first;
    int64_t count;
  };

  void list_remote_parts();
  Tensor allocate(int64_t elements);
  bool is_on_host() const { return uses_snapshot_ || backend_.info().host_memory; }
  Tensor on_host(size_t index, size_t part);

  Backend& backend_;
  Communicator& communicator_;
  std::vector<Array> arrays_;
  std::vector<std::vector<RemotePart>> remote_;  ///< By array, on rank 0
  CachingAllocator host_memory_{host_memory_source(), /*caching=*/false};
  Tensor snapshot_;
  std::vector<std::vector<Tensor>> copies_;  ///< Each part's place in the snapshot
  bool uses_snapshot_ = false;
};

}  // namespace ringtrain
