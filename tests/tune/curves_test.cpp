#include "ringtrain/tune/curves.h"

#include "ringtrain/io/event_file.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

TEST(Curves, PreferTheEvaluationAndTakeBothSpellings) {
  const ScratchFolder folder;
  const auto write = [&](const char* subfolder, const Scalars& scalars) {
    EventFile events(folder / subfolder, 0);
    events.add(5, scalars);
    events.flush();
  };
  write("eval", {{"loss", 2}, {"metrics-p/targets/accuracy", 0.5}});
  write("train", {{"loss", 1}});
  const Curves curves(folder.path());
  EXPECT_EQ(curves.find("loss"), (Curve{{5, 2}}));
  EXPECT_EQ(curves.find("train/loss"), (Curve{{5, 1}}));
  EXPECT_EQ(curves.find("metrics-p/accuracy"), curves.find("metrics-p/targets/accuracy"));
  EXPECT_THAT(curves.tags(), testing::ElementsAre("loss", "metrics-p/accuracy"));
}

TEST(Curves, KeepTheWholeRecordsOfAFileThatIsCutAnywhere) {
  const ScratchFolder folder;
  EventFile events(folder.path(), 0);
  for (const int step : {1, 2, 3}) events.add(step, {{"x", step}});
  events.flush();
  const Path path = *std::filesystem::directory_iterator(folder.path());
  std::set<Curve> seen;
  for (auto size = static_cast<int64_t>(file_size(path)); size >= 0; --size) {
    resize_file(path, size);
    seen.insert(Curves(folder.path()).find("x"));
  }
  EXPECT_EQ(seen, (std::set<Curve>{{}, {{1, 1}}, {{1, 1}, {2, 2}}, {{1, 1}, {2, 2}, {3, 3}}}));
}

TEST(MedianRule, ComparesTheBestSoFarWithTheMeansUpToThatStep) {
  const std::vector<Curve> others{
      {{1, 1}, {2, 3}, {3, 9}}, {{1, 3}, {2, 5}, {3, 9}}, {{1, 9}, {2, 9}, {3, 9}}};
  EXPECT_TRUE(is_below_median({{1, 3.9}, {2, 0}}, others, true));
  EXPECT_FALSE(is_below_median({{1, 4}, {2, 0}}, others, true));
  EXPECT_FALSE(is_below_median({{1, 3.9}, {2, 0}}, others, false));
  EXPECT_FALSE(is_below_median({{1, 0}}, std::span(others).first(2), true));
  EXPECT_FALSE(is_below_median({{3, 0}}, others, true));
}

}  // namespace
}  // namespace ringtrain
