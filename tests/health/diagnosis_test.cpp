#include "health/simulated_cluster.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class OnNodes : public testing::TestWithParam<int> {
 protected:
  /// Gives `test` a cluster for each of many seeds of the noise.
  static void with_noise(const std::function<void(SimulatedCluster&)>& test) {
    for (uint64_t seed = 0; seed < 20; ++seed) {
      SCOPED_TRACE(concat("seed ", seed));
      SimulatedCluster cluster(GetParam(), 0, seed);
      test(cluster);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Diagnosis, OnNodes, testing::Values(4, 5, 8, 16),
                         testing::PrintToStringParamName());

TEST_P(OnNodes, NobodyIsBlamedForNoise) {
  with_noise([](SimulatedCluster& cluster) {
    cluster.disturbed_share = 0.3;
    EXPECT_THAT(cluster.blamed(), IsEmpty());
    EXPECT_EQ(cluster.last.links.size(), GetParam() * (GetParam() - 1) / 2);
  });
}

TEST_P(OnNodes, AHalvedDirectionIsBlamedOnItsNode) {
  with_noise([](SimulatedCluster& cluster) {
    cluster.bandwidth = [](int from, int) { return from == 2 ? 0.5 : 1; };
    EXPECT_THAT(cluster.blamed(), ElementsAre("sending n2"));
    cluster.bandwidth = [](int, int to) { return to == 0 ? 0.5 : 1; };
    EXPECT_THAT(cluster.blamed(), ElementsAre("receiving n0"));
  });
}

TEST_P(OnNodes, LateAcknowledgementsDoNotCountAsASecondFault) {
  with_noise([](SimulatedCluster& cluster) {
    cluster.bandwidth = [](int from, int to) { return from == 2 ? 0.001 : to == 2 ? 0.3 : 1; };
    cluster.quickness = [](int from, int to) { return from == 2 || to == 2 ? 0.05 : 1; };
    EXPECT_THAT(cluster.blamed(), ElementsAre("sending n2"));
  });
}

TEST_P(OnNodes, ASlowPairIsNotBlamedOnEitherNode) {
  with_noise([](SimulatedCluster& cluster) {
    cluster.bandwidth = [](int from, int to) { return from == 3 && to == 1 ? 0.1 : 1; };
    EXPECT_THAT(cluster.blamed(), ElementsAre("pair n1 n3"));
    EXPECT_THAT(suspects_in(cluster.last).at(0).reason, HasSubstr("n1 receives"));
  });
}

TEST_P(OnNodes, TwoSickNodesAreBothFound) {
  with_noise([](SimulatedCluster& cluster) {
    cluster.bandwidth = [](int from, int to) { return from < 2 || to < 2 ? 0.1 : 1; };
    EXPECT_THAT(cluster.blamed(), UnorderedElementsAre("link n0", "link n1"));
    cluster.bandwidth = [](int from, int to) { return from == 1 || to == 2 ? 0.1 : 1; };
    EXPECT_THAT(cluster.blamed(), UnorderedElementsAre("sending n1", "receiving n2"));
    cluster.bandwidth = [](int from, int) { return from == 1 || from == 3 ? 0.1 : 1; };
    EXPECT_THAT(cluster.blamed(), UnorderedElementsAre("sending n1", "sending n3"));
  });
}

TEST_P(OnNodes, ALongLatencyIsFoundAtFullBandwidth) {
  with_noise([](SimulatedCluster& cluster) {
    cluster.quickness = [](int from, int to) { return from == 1 || to == 1 ? 0.05 : 1; };
    EXPECT_THAT(cluster.blamed(), ElementsAre("latency n1"));
  });
}

TEST_P(OnNodes, AThrottledCpuExplainsItsSlowLinks) {
  with_noise([](SimulatedCluster& cluster) {
    cluster.gemm = cluster.memory = [](int rank) { return rank == 3 ? 0.2 : 1; };
    cluster.bandwidth = [](int from, int to) { return from == 3 || to == 3 ? 0.2 : 1; };
    EXPECT_THAT(cluster.blamed(), ElementsAre("device n3"));
  });
}

TEST(Diagnosis, ALoadThatPassesIsNoFault) {
  SimulatedCluster cluster(8, 0, 0);
  int measurements = 0;
  // It slows the whole machine from the retests on, after it has slowed one node in the sweep.
  cluster.bandwidth = [&](int from, int) { return ++measurements > 8 * 7 || from == 2 ? 0.2 : 1; };
  EXPECT_THAT(cluster.blamed(), IsEmpty());
  EXPECT_GT(cluster.last.rounds, 7 + Retest::repeats);
}

TEST(Diagnosis, TwoNodesCanOnlyBlameTheirPair) {
  SimulatedCluster cluster(2, 0, 0);
  cluster.bandwidth = [](int from, int) { return from == 1 ? 0.1 : 1; };
  EXPECT_THAT(cluster.blamed(), ElementsAre("pair n[0-1] n1"));
}

TEST(Diagnosis, ANodeWithAFewSlowPartnersIsAvoidedInsteadOfThem) {
  SimulatedCluster cluster(8, 0, 0);
  cluster.bandwidth = [](int from, int to) { return from == 7 && to % 2 == 1 ? 0.1 : 1; };
  EXPECT_THAT(cluster.blamed(), UnorderedElementsAre("pair n7 n1", "pair n7 n3", "pair n7 n5"));
  EXPECT_THAT(suspects_in(cluster.last).at(0).reason, HasSubstr("n7 sends"));
}

TEST(Diagnosis, ARailOfTwoNodesDoesNotBlameTheHealthyOne) {
  SimulatedCluster cluster(6, 4, 0);
  for (const int node : {1, 3, 4, 5}) cluster.layout.nodes[node].ranks.resize(2);
  cluster.bandwidth = [](int from, int to) { return from / 4 == 2 && to / 4 != 2 ? 0.1 : 1; };
  EXPECT_EQ(exclude_list(suspects_in(cluster.run())), "n2");
}

TEST(Diagnosis, AnOversubscribedFabricPasses) {
  SimulatedCluster cluster(256, 0, 0);
  cluster.uplinks = [](int leaf) { return leaf == 1 ? 12 : 32; };
  EXPECT_THAT(cluster.blamed(), IsEmpty());
  cluster.uplinks = [](int) { return 12; };
  EXPECT_THAT(cluster.blamed(), IsEmpty());
  EXPECT_LT(cluster.last.rounds, 256);
  cluster.bandwidth = [](int from, int) { return from == 100 ? 0.2 : 1; };
  EXPECT_THAT(cluster.blamed(), ElementsAre("sending n100"));
}

TEST(Diagnosis, ANodeWithFewerCoresIsNotSick) {
  SimulatedCluster cluster(8, 0, 0);
  cluster.layout.ranks[1].threads = 16;
  cluster.gemm = [](int rank) { return rank == 1 ? 0.5 : 1; };
  EXPECT_THAT(cluster.blamed(), IsEmpty());
  EXPECT_THAT(cluster.layout.nodes_without_peers(), ElementsAre("n1"));
}

TEST(Diagnosis, NodesWithoutNvlinkAreNotComparedWithThoseThatHaveIt) {
  SimulatedCluster cluster(6, 4, 0);
  for (int rank = 0; rank < 12; ++rank) cluster.layout.ranks[rank].device = "SXM";
  cluster.bandwidth = [](int from, int to) { return from < 12 && from / 4 == to / 4 ? 10 : 1; };
  EXPECT_THAT(cluster.blamed(), IsEmpty());
}

TEST(Diagnosis, OnOneNodeOnlyAGpuWithNoFastLinkIsBlamed) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SimulatedCluster cluster(1, 4, seed);
    cluster.bandwidth = [](int from, int to) { return from / 2 == to / 2 ? 10 : 1; };
    EXPECT_THAT(cluster.blamed(), IsEmpty());
    cluster.bandwidth = [](int from, int to) { return from == 2 || to == 2 ? 0.1 : 1; };
    EXPECT_THAT(cluster.blamed(), ElementsAre("device n0"));
  }
}

TEST(Diagnosis, OtherModelsAreNotPeers) {
  SimulatedCluster cluster(8, 0, 0);
  cluster.layout.ranks[1].device = cluster.layout.ranks[2].device = "older";
  cluster.memory = [](int rank) { return rank == 1 || rank == 2 ? 0.4 : 1; };
  EXPECT_THAT(cluster.blamed(), IsEmpty());
  cluster.memory = [](int rank) { return rank == 1 ? 0.1 : rank == 2 ? 0.4 : 1; };
  EXPECT_THAT(cluster.blamed(), ElementsAre("device n1"));
}

TEST(Diagnosis, OneGpuIsNamedForItsAdapterItsNvlinkOrItsRate) {
  SimulatedCluster cluster(6, 4, 0);
  // Neighbouring GPUs have a bridge, which makes the others look slow.
  const auto healthy = [](int from, int to) { return from / 2 == to / 2 ? 10.0 : 1.0; };
  const auto reason = [&] {
    EXPECT_THAT(cluster.blamed(), ElementsAre("device n2"));
    return suspects_in(cluster.last).at(0).reason;
  };
  cluster.bandwidth = healthy;
  EXPECT_THAT(cluster.blamed(), IsEmpty());
  cluster.bandwidth = [&](int from, int to) {
    return from == 9 && to / 4 != 2 ? 0.5 : healthy(from, to);
  };
  EXPECT_THAT(reason(), testing::MatchesRegex("GPU bus1 of n2 .rank 9. sends .* over the network"));
  cluster.bandwidth = [&](int from, int to) {
    return healthy(from, to) * (to == 9 && from / 4 == 2 ? 0.5 : 1);
  };
  EXPECT_THAT(reason(), testing::MatchesRegex("GPU bus1 of n2 .* receives .* within its node"));
  cluster.bandwidth = healthy;
  cluster.gemm = [](int rank) { return rank == 9 ? 0.5 : 1; };
  EXPECT_THAT(reason(), HasSubstr("GPU bus1 of n2 (rank 9) computes"));
}

TEST(Diagnosis, AFaultOfAllOfANodesGpusIsOneFault) {
  SimulatedCluster cluster(6, 4, 0);
  cluster.bandwidth = [](int from, int to) { return from / 4 == 2 && to / 4 != 2 ? 0.5 : 1; };
  EXPECT_THAT(cluster.blamed(), ElementsAre("sending n2"));
  cluster.bandwidth = [](int from, int to) { return from == 8 && to == 9 ? 0.5 : 1; };
  EXPECT_THAT(cluster.blamed(), ElementsAre("pair n2 n2"));
}

TEST(Diagnosis, AThousandHealthyNodesPass) {
  SimulatedCluster cluster(1024, 0, 0);
  EXPECT_THAT(cluster.blamed(), IsEmpty());
  std::cout << "rounds: " << cluster.last.rounds << '\n';
}

// docs/acceptance.md quotes the rounds that this prints.
TEST(Diagnosis, ASickNodeAndASickUplinkAreFoundAmongAThousand) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    SimulatedCluster cluster(1024, 0, seed);
    cluster.bandwidth = [&](int from, int to) {
      const bool crosses_uplink = (cluster.leaf(from) == 7) != (cluster.leaf(to) == 7);
      return from == 600 || crosses_uplink ? 0.5 : 1;
    };
    EXPECT_THAT(cluster.blamed(), UnorderedElementsAre("sending n600", "group n[224-255]"));
    EXPECT_LE(cluster.last.rounds, 130);
    std::cout << "rounds: " << cluster.last.rounds << '\n';
  }
}

TEST(Diagnosis, ASwitchWithSlowPortsIsFoundByTheLayout) {
  SimulatedCluster cluster(256, 0, 0);
  cluster.bandwidth = [&](int from, int to) {
    return cluster.leaf(from) == 1 || cluster.leaf(to) == 1 ? 0.5 : 1;
  };
  EXPECT_THAT(cluster.blamed(), ElementsAre("group n[32-63]"));
  cluster.name_switches();
  EXPECT_THAT(cluster.blamed(), ElementsAre("group n[32-63]"));
  EXPECT_THAT(suspects_in(cluster.last).at(0).reason, HasSubstr("check switch leaf1"));
}

TEST(Diagnosis, TwoSickUplinksAreTwoGroups) {
  SimulatedCluster cluster(512, 0, 0);
  cluster.name_switches();
  const auto side = [&](int rank) { return cluster.leaf(rank) / 2 == 2 ? cluster.leaf(rank) : 0; };
  cluster.bandwidth = [&](int from, int to) { return side(from) == side(to) ? 1 : 0.3; };
  EXPECT_THAT(cluster.blamed(), UnorderedElementsAre("group n[128-159]", "group n[160-191]"));
}

}  // namespace
}  // namespace ringtrain
