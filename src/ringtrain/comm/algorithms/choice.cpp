#include "ringtrain/comm/algorithms/choice.h"

#include <algorithm>
#include <bit>

namespace ringtrain {
namespace {

// All times are expressed as the number of bytes that could be sent in that time.
// `benchmarks/simulate` checks the choices that follow from these constants.

/// The latency of one hop.
constexpr double hop = 16 << 10;
/// The time to sum a byte.
constexpr double summing = 0.25;
/// Compared with the ring, halving and doubling overlaps less of its summing, and sends more data
/// across the links between switches.
constexpr double halving_penalty = 1.125;

}  // namespace

AllreduceAlgorithm choose_by_messages(int64_t bytes, int ranks) {
  const auto size = static_cast<double>(bytes);
  const auto count = static_cast<unsigned>(ranks);
  const int rounds = std::bit_width(count) - 1;
  const double paired = std::bit_floor(count);
  const auto there_and_back = [](double part) { return 2 * hop + (2 + summing) * part; };
  const double extra_ranks = std::has_single_bit(count) ? 0 : there_and_back(size);

  const double by_ring = (ranks - 1) * there_and_back(size / ranks);
  const double by_doubling = extra_ranks + rounds * (hop + (1 + summing) * size);
  const double by_halving = extra_ranks + 2 * rounds * hop +
                            halving_penalty * (2 + summing) * size * (paired - 1) / paired;
  if (by_doubling <= std::min(by_ring, by_halving)) return AllreduceAlgorithm::recursive_doubling;
  return by_halving < by_ring ? AllreduceAlgorithm::halving_doubling : AllreduceAlgorithm::ring;
}

bool prefers_bruck(int64_t bytes, int ranks) {
  const int rounds = std::bit_width(static_cast<unsigned>(ranks - 1));
  // Its longest messages go the farthest, so assume that every byte takes twice as long.
  return static_cast<double>(bytes) < (ranks - 1 - rounds) * hop;
}

}  // namespace ringtrain
