#include "ringtrain/health/pairing.h"

#include <algorithm>

#include "ringtrain/core/random.h"

namespace ringtrain {

// The ranks sit in two facing rows. After each round, all but the first move on by one seat.
std::vector<PairRound> round_robin(std::vector<int> ranks, size_t max_rounds) {
  if (ranks.size() < 2) return {};
  // Neighbours usually share a switch, and a rank's few partners must not all be behind one.
  shuffle(ranks, RandomStream(0));
  constexpr int nobody = -1;
  if (ranks.size() % 2 != 0) ranks.push_back(nobody);
  std::vector<PairRound> rounds(std::min(ranks.size() - 1, max_rounds));
  for (PairRound& round : rounds) {
    for (size_t seat = 0; seat < ranks.size() / 2; ++seat) {
      const auto [low, high] = std::minmax(ranks[seat], ranks[ranks.size() - 1 - seat]);
      if (low != nobody) round.push_back({low, high});
    }
    std::rotate(ranks.begin() + 1, ranks.begin() + 2, ranks.end());
  }
  return rounds;
}

}  // namespace ringtrain
