#include "ringtrain/bench/links_result.h"

#include "health/simulated_cluster.h"

namespace ringtrain {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(LinksResult, ALargeJobsTableHasItsSuspectsAndOneRowForTheRest) {
  SimulatedCluster cluster(1024, 0, 0);
  cluster.bandwidth = [](int from, int) { return from == 600 || from == 601 ? 0.01 : 1; };
  const LinksResult result{.diagnosis = cluster.run()};
  const auto rows = result.table(false);
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows[1].front(), "n600");
  EXPECT_NEAR(std::stod(rows[1][1]), 0.25, 0.05);
  EXPECT_EQ(rows[1].back(), "sending");
  EXPECT_EQ(rows[3].front(), "1,022 healthy nodes");
  EXPECT_THAT(result.text(), HasSubstr("--exclude='n[600-601]'"));
  EXPECT_LT(result.html().size(), 2'000'000);
}

TEST(LinksResult, ThePageEscapesTheNodesNames) {
  SimulatedCluster cluster(4, 2, 0);
  cluster.layout.nodes[1].name = "<x>";
  cluster.gemm = [](int rank) { return rank == 2 ? 0.1 : 1; };
  const std::string page = LinksResult{.diagnosis = cluster.run()}.html();
  EXPECT_THAT(page, HasSubstr("GPU bus0 of &lt;x&gt;"));
  EXPECT_THAT(page, Not(HasSubstr("<x>")));
}

}  // namespace
}  // namespace ringtrain
