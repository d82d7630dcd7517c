#include "ringtrain/train/straggler_watch.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using Efforts = std::vector<StragglerFinder::Effort>;
using testing::ElementsAre;
using testing::IsEmpty;

/// The ranks that are named while the windows repeat.
std::vector<int> named_in(const std::vector<Efforts>& windows, int count = 100) {
  StragglerFinder finder;
  std::vector<int> ranks;
  for (int window = 0; window < count; ++window) {
    for (const auto& found : finder.add_window(windows[window % windows.size()])) {
      ranks.push_back(found.rank);
    }
  }
  return ranks;
}

TEST(StragglerFinder, NamesASteadilySlowRankOnce) {
  const Efforts slow{{1, 1}, {1.1, 1}, {1.4, 1}, {0.9, 1}};
  EXPECT_THAT(named_in({slow}), ElementsAre(2));
  EXPECT_THAT(named_in({slow}, StragglerFinder::steady_windows - 1), IsEmpty());
}

TEST(StragglerFinder, NamesHalfOfTheRanksWithTheSlowestFirst) {
  EXPECT_THAT(named_in({{{1, 1}, {1, 1}, {2, 1}, {3, 1}}}), ElementsAre(3, 2));
}

TEST(StragglerFinder, IgnoresALagThatMovesBetweenRanks) {
  const Efforts first{{3, 1}, {1, 1}, {1, 1}};
  EXPECT_THAT(named_in({first, first, first, {{1, 1}, {3, 1}, {1, 1}}}), IsEmpty());
}

TEST(StragglerFinder, IgnoresARankThatHasMoreToDo) {
  EXPECT_THAT(named_in({{{2, 2}, {1, 1}, {1, 1}}}), IsEmpty());
  EXPECT_THAT(named_in({{{2, 1}, {0.1, 0}, {0.1, 0}}}), IsEmpty());
}

}  // namespace
}  // namespace ringtrain
