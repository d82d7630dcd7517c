#include "ringtrain/health/pairing.h"

#include <numeric>
#include <set>

#include "support/expect.h"

namespace ringtrain {
namespace {

TEST(RoundRobin, CoversEachPairOnceInDisjointRounds) {
  for (size_t count = 0; count <= 17; ++count) {
    std::vector<int> ranks(count);
    std::iota(ranks.begin(), ranks.end(), 0);
    const std::vector<PairRound> rounds = round_robin(ranks, 100);
    std::set<RankPair> pairs;
    for (const PairRound& round : rounds) {
      std::set<int> busy;
      for (const RankPair pair : round) {
        busy.insert({pair.first, pair.second});
        EXPECT_TRUE(pairs.insert(pair).second);
      }
      EXPECT_EQ(busy.size(), count / 2 * 2);
    }
    EXPECT_EQ(2 * pairs.size() + count, count * count);
  }
}

}  // namespace
}  // namespace ringtrain
