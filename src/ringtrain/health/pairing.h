#pragma once

#include <cstddef>
#include <vector>

namespace ringtrain {

struct RankPair {
  int first = 0;
  int second = 0;

  auto operator<=>(const RankPair&) const = default;
};

/// Pairs that share no rank, so that they can be measured at the same time.
using PairRound = std::vector<RankPair>;

/// The first `max_rounds` rounds of a round robin, in which no pair occurs twice. It covers all
/// pairs of n ranks in n - 1 rounds, or in n if that is odd. The order is random, but it is the
/// same in every process and every run.
std::vector<PairRound> round_robin(std::vector<int> ranks, size_t max_rounds);

}  // namespace ringtrain
