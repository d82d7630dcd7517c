#include "ringtrain/comm/algorithms/schedule.h"

#include <algorithm>
#include <bit>

#include "ringtrain/core/integers.h"

namespace ringtrain {

EvenPieces EvenPieces::segments(int64_t elements, int64_t element_bytes, int64_t multiple) {
  const int64_t min_count = divide_up(elements, segment_bytes / element_bytes);
  return {elements, element_bytes, round_up(std::max<int64_t>(min_count, 1), multiple)};
}

Extent EvenPieces::operator[](int64_t index) const {
  const int64_t length = elements / count;
  const int64_t longer = elements % count;
  return {(index * length + std::min(index, longer)) * element_bytes,
          (length + (index < longer ? 1 : 0)) * element_bytes};
}

// Bruck's all-gather takes log2(n) rounds. A rank that has the blocks of the d ranks from itself on
// sends them to the rank d places back, and receives the next d blocks from the rank d places
// ahead.
void plan_bruck_allgather(MessageSchedule& schedule, RingPosition position,
                          std::span<const Extent> blocks) {
  const auto add_run = [&](auto& list, int peer, int first, int end, int64_t after) {
    if (first >= end) return;
    const int64_t stop = blocks[end - 1].offset + blocks[end - 1].bytes;
    for (int64_t at = blocks[first].offset; at < stop; at += segment_bytes) {
      list.push_back({peer, {at, std::min(segment_bytes, stop - at)}, after});
    }
  };
  for (int distance = 1; distance < position.ranks; distance *= 2) {
    const int count = std::min(distance, position.ranks - distance);
    // The blocks form two runs if they wrap around the end of the array.
    const auto add_blocks = [&](auto& list, int peer, int first, int64_t after) {
      add_run(list, peer, first, std::min(first + count, position.ranks), after);
      add_run(list, peer, 0, first + count - position.ranks, after);
    };
    add_blocks(schedule.sends, position.ahead(-distance), position.rank,
               std::ssize(schedule.receives));
    add_blocks(schedule.receives, position.ahead(distance), position.ahead(distance), 0);
  }
}

// In round k, ranks whose numbers differ in bit k exchange their partial sums and add them. Both
// get bit-identical results, because addition is commutative. Ranks beyond the largest power of two
// first send their values to a lower rank, and receive the sum from it at the end.
void plan_recursive_doubling(MessageSchedule& schedule, RingPosition position, int64_t elements,
                             int64_t element_bytes) {
  const auto segments = EvenPieces::segments(elements, element_bytes);
  const auto paired = static_cast<int>(std::bit_floor(static_cast<unsigned>(position.ranks)));
  // Each message waits for the same segment in the other list's latest round, if there is one.
  const auto add_round = [&](std::vector<MessageSchedule::Message>& list, int peer, bool add) {
    const auto& other = &list == &schedule.sends ? schedule.receives : schedule.sends;
    for (int64_t segment = 0; segment < segments.count; ++segment) {
      const int64_t after = other.empty() ? 0 : std::ssize(other) - segments.count + segment + 1;
      list.push_back({peer, segments[segment], after, add});
    }
  };
  if (position.rank >= paired) {
    add_round(schedule.sends, position.rank - paired, false);
    add_round(schedule.receives, position.rank - paired, false);
    return;
  }
  const int extra_rank = position.rank + paired;
  if (extra_rank < position.ranks) add_round(schedule.receives, extra_rank, true);
  for (int bit = 1; bit < paired; bit *= 2) {
    add_round(schedule.sends, position.rank ^ bit, false);
    add_round(schedule.receives, position.rank ^ bit, true);
  }
  if (extra_rank < position.ranks) add_round(schedule.sends, extra_rank, false);
}

// A parameter server's pattern: rank 0 sums each segment in the order of the ranks, and returns it.
void plan_reduce_to_one(MessageSchedule& schedule, RingPosition position, int64_t elements,
                        int64_t element_bytes) {
  const auto segments = EvenPieces::segments(elements, element_bytes);
  for (int64_t segment = 0; segment < segments.count; ++segment) {
    const Extent extent = segments[segment];
    if (position.rank != 0) {
      schedule.sends.push_back({.peer = 0, .extent = extent});
      schedule.receives.push_back({.peer = 0, .extent = extent, .after = segment + 1});
      continue;
    }
    const int64_t summed = (segment + 1) * (position.ranks - 1);
    for (int peer = 1; peer < position.ranks; ++peer) {
      schedule.receives.push_back({.peer = peer, .extent = extent, .add = true});
      schedule.sends.push_back({.peer = peer, .extent = extent, .after = summed});
    }
  }
}

// In round k each rank sends to the rank k places ahead, so that no rank receives from all the
// others at once.
void plan_alltoall(MessageSchedule& schedule, RingPosition position, std::span<const int64_t> sent,
                   std::span<const int64_t> received, int64_t element_bytes) {
  const auto add_block = [&](auto& list, int peer, std::span<const int64_t> offsets) {
    const auto segments = EvenPieces::segments(offsets[peer + 1] - offsets[peer], element_bytes);
    for (int64_t segment = 0; segment < segments.count; ++segment) {
      const auto [offset, bytes] = segments[segment];
      list.push_back({peer, {offsets[peer] * element_bytes + offset, bytes}});
    }
  };
  for (int distance = 1; distance < position.ranks; ++distance) {
    add_block(schedule.sends, position.ahead(distance), sent);
    add_block(schedule.receives, position.ahead(-distance), received);
  }
}

// The data goes down a binary tree. A rank forwards each segment while the next one arrives.
void plan_broadcast(MessageSchedule& schedule, RingPosition position, int root, int64_t bytes) {
  const RingPosition top{root, position.ranks};
  const int node = position.ahead(-root);
  const auto segments = EvenPieces::segments(bytes, 1);
  for (int64_t segment = 0; segment < segments.count; ++segment) {
    const Extent extent = segments[segment];
    if (node > 0) schedule.receives.push_back({top.ahead((node - 1) / 2), extent});
    for (const int child : {2 * node + 1, 2 * node + 2}) {
      if (child >= position.ranks) break;
      schedule.sends.push_back({top.ahead(child), extent, std::ssize(schedule.receives)});
    }
  }
}

// A dissemination barrier: after round k, a rank knows that the 2^k ranks before it have arrived.
void plan_barrier(MessageSchedule& schedule, RingPosition position) {
  for (int64_t distance = 1; distance < position.ranks; distance *= 2) {
    schedule.sends.push_back(
        {.peer = position.ahead(distance), .after = std::ssize(schedule.receives)});
    schedule.receives.push_back({.peer = position.ahead(-distance)});
  }
}

}  // namespace ringtrain
