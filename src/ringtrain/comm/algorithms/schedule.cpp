#include "ringtrain/comm/algorithms/schedule.h"

#include <algorithm>
#include <bit>

#include "ringtrain/core/integers.h"

namespace ringtrain {

EvenPieces EvenPieces::segments(int64_t elements, int64_t element_bytes, int64_t multiple) {
  const int64_t fewest = divide_up(elements, segment_bytes / element_bytes);
  return {elements, element_bytes, round_up(std::max<int64_t>(fewest, 1), multiple)};
}

Extent EvenPieces::operator[](int64_t index) const {
  const int64_t length = elements / count;
  const int64_t longer = elements % count;
  return {(index * length + std::min(index, longer)) * element_bytes,
          (length + (index < longer ? 1 : 0)) * element_bytes};
}

AllreduceAlgorithm choose_by_messages(int64_t bytes, int ranks) {
  // A hop takes about as long as this many more bytes would.
  constexpr double hop = 16 << 10;
  // And summing a byte, this share of the time that it takes to send it.
  constexpr double summing = 0.25;
  const auto size = static_cast<double>(bytes);
  const auto count = static_cast<unsigned>(ranks);
  const int rounds = std::bit_width(count) + (std::has_single_bit(count) ? -1 : 1);
  const double by_doubling = rounds * (hop + (1 + summing) * size);
  const double by_ring = (ranks - 1) * (2 * hop + (2 + summing) * size / ranks);
  return by_doubling <= by_ring ? AllreduceAlgorithm::recursive_doubling : AllreduceAlgorithm::ring;
}

// In round k, ranks whose numbers differ in bit k swap all that they have summed so far, and add.
// Both then have the same bits, since a + b is b + a. Ranks beyond the greatest power of two first
// give their values to a rank below it, and at the end get the sum from there.
void plan_recursive_doubling(Schedule& schedule, Seat seat, int64_t elements,
                             int64_t element_bytes) {
  const auto segments = EvenPieces::segments(elements, element_bytes);
  const auto paired = static_cast<int>(std::bit_floor(static_cast<unsigned>(seat.ranks)));
  // Each segment waits for itself in the other list's latest round, if there was one.
  const auto add_round = [&](std::vector<Schedule::Message>& list, int peer, bool add) {
    const auto& other = &list == &schedule.sends ? schedule.receives : schedule.sends;
    for (int64_t segment = 0; segment < segments.count; ++segment) {
      const int64_t after = other.empty() ? 0 : std::ssize(other) - segments.count + segment + 1;
      list.push_back({peer, segments[segment], after, add});
    }
  };
  if (seat.rank >= paired) {
    add_round(schedule.sends, seat.rank - paired, false);
    add_round(schedule.receives, seat.rank - paired, false);
    return;
  }
  const int guest = seat.rank + paired;
  if (guest < seat.ranks) add_round(schedule.receives, guest, true);
  for (int bit = 1; bit < paired; bit *= 2) {
    add_round(schedule.sends, seat.rank ^ bit, false);
    add_round(schedule.receives, seat.rank ^ bit, true);
  }
  if (guest < seat.ranks) add_round(schedule.sends, guest, false);
}

// A parameter server's pattern: rank 0 sums each segment in the order of the ranks, and returns it.
void plan_reduce_to_one(Schedule& schedule, Seat seat, int64_t elements, int64_t element_bytes) {
  const auto segments = EvenPieces::segments(elements, element_bytes);
  for (int64_t segment = 0; segment < segments.count; ++segment) {
    const Extent extent = segments[segment];
    if (seat.rank != 0) {
      schedule.sends.push_back({.peer = 0, .extent = extent});
      schedule.receives.push_back({.peer = 0, .extent = extent, .after = segment + 1});
      continue;
    }
    const int64_t summed = (segment + 1) * (seat.ranks - 1);
    for (int peer = 1; peer < seat.ranks; ++peer) {
      schedule.receives.push_back({.peer = peer, .extent = extent, .add = true});
      schedule.sends.push_back({.peer = peer, .extent = extent, .after = summed});
    }
  }
}

// In round k each rank sends to the one k places ahead, so no rank has all the others at its door.
void plan_alltoall(Schedule& schedule, Seat seat, std::span<const int64_t> sent,
                   std::span<const int64_t> received, int64_t element_bytes) {
  const auto add_block = [&](auto& list, int peer, std::span<const int64_t> offsets) {
    const auto segments = EvenPieces::segments(offsets[peer + 1] - offsets[peer], element_bytes);
    for (int64_t segment = 0; segment < segments.count; ++segment) {
      const auto [offset, bytes] = segments[segment];
      list.push_back({peer, {offsets[peer] * element_bytes + offset, bytes}});
    }
  };
  for (int distance = 1; distance < seat.ranks; ++distance) {
    add_block(schedule.sends, seat.ahead(distance), sent);
    add_block(schedule.receives, seat.ahead(-distance), received);
  }
}

// Down a binary tree. A rank passes each segment on while the next one arrives.
void plan_broadcast(Schedule& schedule, Seat seat, int root, int64_t bytes) {
  const Seat top{root, seat.ranks};
  const int node = seat.ahead(-root);
  const auto segments = EvenPieces::segments(bytes, 1);
  for (int64_t segment = 0; segment < segments.count; ++segment) {
    const Extent extent = segments[segment];
    if (node > 0) schedule.receives.push_back({top.ahead((node - 1) / 2), extent});
    for (const int child : {2 * node + 1, 2 * node + 2}) {
      if (child >= seat.ranks) break;
      schedule.sends.push_back({top.ahead(child), extent, std::ssize(schedule.receives)});
    }
  }
}

// By dissemination: after round k a rank has heard, through others, of the 2^k ranks behind it.
void plan_barrier(Schedule& schedule, Seat seat) {
  for (int64_t distance = 1; distance < seat.ranks; distance *= 2) {
    schedule.sends.push_back(
        {.peer = seat.ahead(distance), .after = std::ssize(schedule.receives)});
    schedule.receives.push_back({.peer = seat.ahead(-distance)});
  }
}

}  // namespace ringtrain
