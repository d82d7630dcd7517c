#include "ringtrain/bench/scaling_baseline.h"
#include "ringtrain/bench/scaling_plan.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<std::string> nodes_of(int nodes, int ranks_each) {
  std::vector<std::string> hosts(static_cast<size_t>(nodes) * ranks_each);
  for (size_t rank = 0; rank < hosts.size(); ++rank) hosts[rank] = concat('n', rank / ranks_each);
  return hosts;
}

std::vector<ScalingPoint> plan(const ScalingRequest& request,
                               const std::vector<std::string>& hosts) {
  return plan_scaling(request, workloads().at("transformer_small"), hosts);
}

TEST(ScalingPlan, DoublesTheRanksUntilANodeIsFullAndThenTheNodes) {
  std::vector<std::pair<int, int>> found;
  for (const ScalingPoint& point : plan({.mode = Scaling::weak}, nodes_of(5, 6))) {
    found.emplace_back(point.ranks, point.nodes);
  }
  const decltype(found) wanted{{1, 1}, {2, 1}, {4, 1}, {6, 1}, {12, 2}, {24, 4}, {30, 5}};
  EXPECT_EQ(found, wanted);
}

TEST(ScalingPlan, FillsNodesInTurnHoweverTheLauncherDealtTheRanks) {
  EXPECT_THAT(ranks_to_use(3, std::vector<std::string>{"b", "a", "b", "a"}), ElementsAre(0, 1, 2));
  EXPECT_THAT(ranks_to_use(2, std::vector<std::string>{"b", "a", "b", "a"}), ElementsAre(0, 2));
}

TEST(ScalingPlan, StrongScalingKeepsTheBatchOfTheFewestRanks) {
  std::vector<int64_t> batches;
  for (const ScalingPoint& point : plan({parse_rank_counts("4,2,4")}, nodes_of(1, 4))) {
    batches.push_back(point.global_batch_size);
  }
  EXPECT_THAT(batches, ElementsAre(2048, 2048, 4096, 2048));
}

TEST(ScalingPlan, RefusesWhatItCannotMeasure) {
  for (const char* text : {"", "1,,2", "0", "-1", "two", "1e12"}) {
    EXPECT_THAT([&] { parse_rank_counts(text); }, refuses("--ranks=1,2,4")) << text;
  }
  const auto hosts = nodes_of(1, 2);
  EXPECT_THAT([&] { plan({.ranks = {3}}, hosts); }, refuses("the job has 2 ranks"));
  EXPECT_THAT([&] { plan({.global_batch_size = 33}, hosts); }, refuses("multiple", "32"));
  EXPECT_THAT([&] { plan({{}, Scaling::weak, 32}, hosts); }, refuses("no effect"));
}

/// Two ranks take 100 ms per step, and four take `seconds`, of which the third computes for 110 ms.
ScalingResult measured(double seconds, const std::vector<std::string>& hosts = nodes_of(2, 2)) {
  ScalingResult result{.settings = {{"workload", "transformer_small"}, {"precision", "fp32"}},
                       .points = plan({{2, 4}, Scaling::weak}, hosts)};
  for (ScalingPoint& point : result.points) {
    point.step_seconds = point.ranks == 2 ? 0.1 : seconds;
    point.flops_per_step = 1e9;
    point.gemm_flops_per_second = 2e10;
    for (RankTime& time : point.by_rank) time.compute_seconds = time.rank == 2 ? 0.11 : 0.1;
  }
  return result;
}

TEST(ScalingResult, SplitsAStepAndNamesOnlyARankThatLags) {
  ScalingResult result = measured(0.125);
  EXPECT_THAT(result.table(Scaling::weak)[2],
              ElementsAre("4", "2", "32,768", "80%", "40%", "125.00", "110.00", "15.00", "-"));
  EXPECT_THAT(result.text(), Not(HasSubstr("rank 2")));
  result.points[1].lagging = {2, "n1", 0.1};
  EXPECT_EQ(result.table(Scaling::weak)[2].back(), "rank 2 (n1) +10%");
  EXPECT_EQ(measured(0.105).points[1].exposed_seconds(), 0);
}

TEST(ScalingResult, SaysWhichPartOfAStepHasGrown) {
  EXPECT_THAT(measured(0.111).text(), Not(HasSubstr("loss")));
  EXPECT_THAT(measured(0.115).text(), HasSubstr("87%. The loss comes mostly from compute"));
  EXPECT_THAT(measured(0.115).text(), Not(HasSubstr("bench links")));
  EXPECT_THAT(measured(0.125).text(), HasSubstr("mostly from communication"));
  EXPECT_THAT(measured(0.125).text(), HasSubstr("bench links"));
}

TEST(ScalingResult, ThePageEscapesTheHostsNames) {
  ScalingResult result = measured(0.2, {"a", "a", "<x>", "<x>"});
  result.points[1].lagging = {2, "<x>", 0.1};
  const std::string page = result.html();
  EXPECT_THAT(page, HasSubstr("rank 2 (&lt;x&gt;)"));
  EXPECT_THAT(page, Not(HasSubstr("<x>")));
}

class ScalingBaseline : public testing::Test {
 protected:
  ScalingResult against(const std::string& baseline, ScalingResult result) {
    write_file(folder_ / "baseline.json", baseline);
    read_baseline(folder_ / "baseline.json", result);
    result.tolerance = 0.1;
    return result;
  }

  ScratchFolder folder_;
  std::string saved_ = measured(0.18).json();
};

TEST_F(ScalingBaseline, FailsOnlyWhatHasSlowedPastTheTolerance) {
  EXPECT_TRUE(against(saved_, measured(0.12)).passed());
  EXPECT_TRUE(against(saved_, measured(0.199)).passed());
  const ScalingResult slowed = against(saved_, measured(0.201));
  EXPECT_FALSE(slowed.passed());
  EXPECT_THAT(slowed.verdict(),
              HasSubstr("4 ranks (2 nodes): -10%. The loss comes mostly from comm"));
  EXPECT_THAT(slowed.verdict(), Not(HasSubstr("2 ranks")));
}

TEST_F(ScalingBaseline, ShowsASlowerComputeEvenWhereCommunicationIsTheLargerPart) {
  ScalingResult now = measured(0.55);
  now.points[1].by_rank[2].compute_seconds = 0.21;
  now.points[1].lagging = {2, "n1", 1.1};
  EXPECT_THAT(against(measured(0.45).json(), now).verdict(),
              HasSubstr("mostly from compute: rank 2 (n1) computes 110% longer"));
}

TEST_F(ScalingBaseline, OfAnotherKindOfRunIsRefused) {
  ScalingResult other = measured(0.18);
  other.settings["precision"] = "bf16";
  EXPECT_THAT([&] { against(saved_, other); }, refuses("precision was fp32 and is now bf16"));
  other = measured(0.18);
  other.points[1].global_batch_size = 32;
  EXPECT_THAT([&] { against(saved_, other); }, refuses("was 4096 and is now 32"));
  EXPECT_THAT([&] { against(saved_, measured(0.18, nodes_of(1, 4))); },
              refuses("it has no weak scaling on 4 ranks (1 node)"));
  for (const std::string& text : {saved_.substr(0, 99), std::string("[]"), std::string("{}")}) {
    EXPECT_THAT([&] { against(text, other); }, refuses("is not a result"));
  }
}

}  // namespace
}  // namespace ringtrain
