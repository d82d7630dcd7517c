#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// Data moves in segments of at most this size: long enough to hide a message's fixed cost, and
/// short enough that Open MPI sends it over TCP at once, without first asking the receiver.
inline constexpr int64_t segment_bytes = int64_t{60} * 1024;
inline constexpr int64_t cache_line_bytes = 64;

/// A run of bytes in a collective's buffer.
struct Extent {
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// One rank's part in a collective. An algorithm only writes this down; a Lane carries it out.
///
/// Sends start and complete in order, and so do receives, which fixes the order of every sum. The
/// two lists run side by side, but for what `after` holds back.
struct Schedule {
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

/// One rank among all.
struct Seat {
  int rank = 0;
  int ranks = 1;

  /// The rank that many places further round the ring; back, if negative.
  int ahead(int64_t places) const {
    return static_cast<int>(((rank + places) % ranks + ranks) % ranks);
  }
};

/// An array cut into pieces whose lengths differ by one element at most.
struct EvenPieces {
  int64_t elements = 0;
  int64_t element_bytes = 1;
  int64_t count = 1;

  /// The fewest that are no longer than a segment and come to a positive multiple of `multiple`.
  static EvenPieces segments(int64_t elements, int64_t element_bytes, int64_t multiple = 1);
  Extent operator[](int64_t index) const;
};

/// The all-reduce for ranks that share no memory. It depends on nothing that could differ between
/// ranks or runs.
AllreduceAlgorithm choose_by_messages(int64_t bytes, int ranks);

// Each of these fills an empty schedule.

void plan_ring_allreduce(Schedule& schedule, Seat seat, int64_t elements, int64_t element_bytes);
/// `blocks` are by rank.
void plan_ring_reduce_scatter(Schedule& schedule, Seat seat, std::span<const Extent> blocks);
void plan_ring_allgather(Schedule& schedule, Seat seat, std::span<const Extent> blocks);
void plan_recursive_doubling(Schedule& schedule, Seat seat, int64_t elements,
                             int64_t element_bytes);
void plan_reduce_to_one(Schedule& schedule, Seat seat, int64_t elements, int64_t element_bytes);
/// The offsets are in elements, by rank. Receives go to a buffer of their own.
void plan_alltoall(Schedule& schedule, Seat seat, std::span<const int64_t> sent,
                   std::span<const int64_t> received, int64_t element_bytes);
void plan_broadcast(Schedule& schedule, Seat seat, int root, int64_t bytes);
void plan_barrier(Schedule& schedule, Seat seat);

}  // namespace ringtrain
