#pragma once

#include <thread>

#include "ringtrain/comm/communicator.h"
#include "ringtrain/device/allocator.h"
#include "ringtrain/nn/optimizer_state.h"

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
  /// What reserve_snapshot() takes: this rank's parts and, on rank 0, a ring for arrays in transit.
  int64_t snapshot_bytes() const;
  /// Whether that ring can hold all arrays from `first` to `last` at once.
  bool ring_holds(size_t first, size_t last) const {
    return ring_places_[last].end() - ring_places_[first].offset <= ring_elements_;
  }

  /// Allocates the snapshot, and has another thread touch its pages. The kernel's first mapping of
  /// a page takes several times as long as copying it.
  void reserve_snapshot();
  /// Copies this rank's parts to the reserved memory, from where collect() then takes them.
  void take_snapshot();
  /// Makes collect() take the present values again. The snapshot's memory is kept for the next one.
  void leave_snapshot() { uses_snapshot_ = false; }
  bool has_snapshot_memory() const { return static_cast<bool>(snapshot_); }

  /// Every rank calls this. Rank 0 gets the array, in host memory.
  /// An array from a snapshot lasts only while the ring holds it.
  Tensor collect(size_t index);

 private:
  struct RemotePart {
    int rank;
    int64_t first;
    int64_t count;
  };

  void list_remote_parts();
  bool is_all_here(size_t index) const;
  void plan_ring();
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
  int64_t ring_elements_ = 0;                ///< It lies at the start of the snapshot.
  std::vector<FlatRange> ring_places_;  ///< By array. The offsets go on rising as the ring wraps.
  bool uses_snapshot_ = false;
  std::jthread toucher_;
};

}  // namespace ringtrain
