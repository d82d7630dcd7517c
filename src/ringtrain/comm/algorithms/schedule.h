#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ringtrain {

/// Data moves in segments of at most this size. That is large enough to hide a message's fixed
/// cost, and small enough for Open MPI's eager protocol over TCP.
inline constexpr int64_t segment_bytes = int64_t{60} * 1024;
/// That is about 4 MiB. MPI moves data only inside its calls, which can be milliseconds apart in a
/// backward pass. With this window, one poll can take a bucket through a whole step of the ring.
inline constexpr int64_t max_segments_in_flight = 64;
inline constexpr int64_t cache_line_bytes = 64;

/// A contiguous range of bytes in a collective's buffer.
struct Extent {
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// One rank's sends and receives in a collective. An algorithm fills it, and a Channel executes it.
///
/// Sends start and complete in order, and so do receives. This fixes the order of every sum. The
/// two lists advance independently, except where `after` makes one wait for the other.
struct MessageSchedule {
  struct Message {
    int peer = 0;
    Extent extent;
    /// How many messages of the other list must be complete before this one starts. A receive
    /// that is added starts at once, and only its addition waits.
    int64_t after = 0;
    /// For a receive: whether it is added to the buffer instead of replacing it.
    bool add = false;
  };

  std::vector<Message> sends;
  std::vector<Message> receives;
};

/// A rank's position in a ring of ranks.
struct RingPosition {
  int rank = 0;
  int ranks = 1;

  /// The rank that is `places` further around the ring. A negative number goes backwards.
  int ahead(int64_t places) const {
    return static_cast<int>(((rank + places) % ranks + ranks) % ranks);
  }
};

/// An array cut into pieces whose lengths differ by one element at most.
struct EvenPieces {
  int64_t elements = 0;
  int64_t element_bytes = 1;
  int64_t count = 1;

  /// The smallest number of pieces that each fit in a segment, rounded up to a positive multiple of
  /// `multiple`.
  static EvenPieces segments(int64_t elements, int64_t element_bytes, int64_t multiple = 1);
  Extent operator[](int64_t index) const;
};

// Each of these fills an empty schedule.

void plan_ring_allreduce(MessageSchedule& schedule, RingPosition position, int64_t elements,
                         int64_t element_bytes);
/// `blocks` has one entry per rank.
void plan_ring_reduce_scatter(MessageSchedule& schedule, RingPosition position,
                              std::span<const Extent> blocks);
void plan_ring_allgather(MessageSchedule& schedule, RingPosition position,
                         std::span<const Extent> blocks);
/// The blocks must follow each other without gaps.
void plan_bruck_allgather(MessageSchedule& schedule, RingPosition position,
                          std::span<const Extent> blocks);
void plan_halving_doubling(MessageSchedule& schedule, RingPosition position, int64_t elements,
                           int64_t element_bytes);
void plan_recursive_doubling(MessageSchedule& schedule, RingPosition position, int64_t elements,
                             int64_t element_bytes);
void plan_reduce_to_one(MessageSchedule& schedule, RingPosition position, int64_t elements,
                        int64_t element_bytes);
/// The offsets give each rank's block, in elements. Receives go to a separate buffer.
void plan_alltoall(MessageSchedule& schedule, RingPosition position, std::span<const int64_t> sent,
                   std::span<const int64_t> received, int64_t element_bytes);
void plan_broadcast(MessageSchedule& schedule, RingPosition position, int root, int64_t bytes);
void plan_barrier(MessageSchedule& schedule, RingPosition position);

}  // namespace ringtrain
