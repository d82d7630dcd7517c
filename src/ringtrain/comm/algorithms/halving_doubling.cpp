// The all-reduce by recursive halving and doubling, also known as Rabenseifner's algorithm.
//
// It sends as little data as the ring, but in 2 log2(n) rounds instead of 2(n - 1).
//
// Reduce-scatter. In round k, the two ranks whose numbers differ in bit k split the range that they
// are summing. Each sends one half away, and adds its partner's values to the other half. The
// nearest ranks go first, so the longest messages stay within a switch.
//
// All-gather. The rounds run backwards, and each rank gets back the half that it sent away. Every
// element was summed by one rank and is only copied from there, so all ranks get the same bits.
//
// Ranks beyond the largest power of two first send all their values to a lower rank, and receive
// the sums from it at the end.

#include <bit>

#include "ringtrain/comm/algorithms/schedule.h"

namespace ringtrain {
namespace {

class HalvingDoubling {
 public:
  HalvingDoubling(MessageSchedule& schedule, RingPosition position, int64_t element_bytes)
      : schedule_(schedule),
        position_(position),
        element_bytes_(element_bytes),
        paired_(static_cast<int>(std::bit_floor(static_cast<unsigned>(position.ranks)))) {}

  void plan(Extent all) {
    if (position_.rank >= paired_) {
      const int peer = position_.rank - paired_;
      send(peer, all);
      return append(schedule_.receives, {peer, all, std::ssize(schedule_.sends)});
    }
    const int extra_rank = position_.rank + paired_;
    if (extra_rank < position_.ranks) add(extra_rank, all);
    plan_rounds(1, all);
    if (extra_rank < position_.ranks) send(extra_rank, all);
  }

 private:
  void plan_rounds(int bit, Extent range) {
    if (bit == paired_) return;
    const int peer = position_.rank ^ bit;
    const int64_t half = range.bytes / element_bytes_ / 2 * element_bytes_;
    Extent kept{range.offset, half};
    Extent given{range.offset + half, range.bytes - half};
    if (peer < position_.rank) std::swap(kept, given);

    send(peer, given);
    // The final sums overwrite the half that was given away, which must have been sent by then.
    const MessageSchedule::Message final_sums{peer, given, std::ssize(schedule_.sends)};
    add(peer, kept);
    plan_rounds(2 * bit, kept);
    send(peer, kept);
    append(schedule_.receives, final_sums);
  }

  void send(int peer, Extent range) {
    append(schedule_.sends, {peer, range, std::ssize(schedule_.receives)});
  }

  void add(int peer, Extent range) {
    append(schedule_.receives, {.peer = peer, .extent = range, .add = true});
  }

  void append(std::vector<MessageSchedule::Message>& list, MessageSchedule::Message whole) const {
    const auto segments = EvenPieces::segments(whole.extent.bytes / element_bytes_, element_bytes_);
    for (int64_t segment = 0; segment < segments.count; ++segment) {
      const auto [offset, bytes] = segments[segment];
      list.push_back({whole.peer, {whole.extent.offset + offset, bytes}, whole.after, whole.add});
    }
  }

  MessageSchedule& schedule_;
  RingPosition position_;
  int64_t element_bytes_;
  int paired_;
};

}  // namespace

void plan_halving_doubling(MessageSchedule& schedule, RingPosition position, int64_t elements,
                           int64_t element_bytes) {
  HalvingDoubling(schedule, position, element_bytes).plan({0, elements * element_bytes});
}

}  // namespace ringtrain
