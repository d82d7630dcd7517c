// What a job's bookkeeping costs as the ranks grow. These tests count messages, and time nothing.

#include <deque>
#include <numeric>

#include "ringtrain/comm/algorithms/handshake.h"
#include "ringtrain/comm/gpu_link.h"
#include "ringtrain/comm/texts.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/comm/watchdog/abort.h"
#include "ringtrain/comm/watchdog/watchdog.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/parallel/timings.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using Body = std::function<void(Communicator&)>;
using Kind = ControlMessage::Kind;

/// Runs `body` on hosts n0, n1, ... with two ranks each, and returns what all ranks have sent.
Traffic traffic_of(int ranks, const Body& body) {
  std::vector<Traffic> by_rank(ranks);
  // Without shared memory, every exchange is a message and can be counted.
  SimulatedCluster cluster{.max_shared_bytes = 0, .traffic = by_rank};
  for (int rank = 0; rank < ranks; ++rank) {
    cluster.nodes.push_back(rank / 2);
    cluster.hosts.push_back(concat('n', rank));
  }
  run_on_threads(cluster, body);
  Traffic sum;
  for (const auto& [messages, bytes] : by_rank) sum = {sum.messages + messages, sum.bytes + bytes};
  return sum;
}

// From 8 to 64 ranks, n log n grows 16 times, and n^2 grows 64 times.
constexpr int few = 8;
constexpr int many = 64;
constexpr int max_growth = 20;

void expect_no_quadratic_traffic(const Body& body) {
  const Traffic small = traffic_of(few, body);
  const Traffic large = traffic_of(many, body);
  EXPECT_LE(large.messages, max_growth * small.messages);
  EXPECT_LE(large.bytes, max_growth * small.bytes);
}

/// Long enough to outweigh the signatures that travel with it.
const std::string long_text(2000, 'x');

TEST(LargeJob, ComparesSettingsWithoutQuadraticTraffic) {
  expect_no_quadratic_traffic([](Communicator& communicator) {
    refuse_disagreement(communicator, {{"flags", long_text}});
    const Facts facts{{"flags", long_text}, {"seed", communicator.rank() < 5 ? "1" : "2"}};
    EXPECT_THAT([&] { refuse_disagreement(communicator, facts); },
                fails("rank 0 (n0) has seed=1, but rank 5 (n2) has seed=2"));
  });
}

TEST(LargeJob, AsksTheFirstRankWithoutQuadraticTraffic) {
  expect_no_quadratic_traffic([](Communicator& communicator) {
    EXPECT_EQ(ask_first_rank(communicator, "asking", [] { return "yes"; }), "yes");
  });
}

TEST(LargeJob, MergesFailuresWithoutQuadraticTraffic) {
  expect_no_quadratic_traffic([](Communicator& communicator) {
    const auto work = [&] { require(communicator.rank() < 3, "no file ", long_text); };
    EXPECT_THAT([&] { communicator.together("reading", work); },
                fails("rank 3 (n1): no file", concat(communicator.size() - 4, " other ranks")));
  });
}

TEST(LargeJob, FindsASharedGpuWithoutQuadraticTraffic) {
  expect_no_quadratic_traffic([](Communicator& communicator) {
    const int rank = communicator.rank();
    check_one_gpu_each({.uuid = concat(rank % 2, long_text)}, communicator);
    try {
      check_one_gpu_each({.uuid = concat(rank == 7 ? 6 : rank)}, communicator);
      ADD_FAILURE() << "nothing was thrown";
    } catch (const SharedError& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("ranks 6 and 7 on n3 would share one GPU"));
      EXPECT_EQ(error.code(), exit_bad_input);
    }
  });
}

TEST(LargeJob, ComparesTimingsWithoutQuadraticTraffic) {
  expect_no_quadratic_traffic([](Communicator& communicator) {
    const std::vector<double> own(100, communicator.rank());
    EXPECT_THAT(largest(own, communicator), testing::Each(communicator.size() - 1));
    const std::vector<double> all = gather_timings(own, communicator);
    ASSERT_EQ(all.size(), communicator.rank() == 0 ? 100 * communicator.size() : 0);
    for (size_t at = 0; at < all.size(); ++at) ASSERT_EQ(all[at], at / 100);
  });
}

TEST(LargeJob, ExchangesWithinHostsWithoutQuadraticTraffic) {
  expect_no_quadratic_traffic(
      [](Communicator& communicator) { allgather_on_host(communicator, long_text, "masks"); });
}

// Every rank gets every rank's description, so only the number of messages can grow more slowly.
TEST(LargeJob, OpensDevicesWithoutQuadraticallyManyMessages) {
  const Body body = [](Communicator& communicator) {
    Log log(false);
    const OpenDevice device =
        open_unchecked_device({.device = DevicePreference::cpu}, communicator, log);
    EXPECT_EQ(device.descriptions.size(), communicator.size());
  };
  EXPECT_LE(traffic_of(many, body).messages, max_growth * traffic_of(few, body).messages);
}

TEST(Texts, ReachTheRanksOfTheSameHostWhereverTheyAre) {
  const SimulatedCluster cluster{.nodes = {0, 1, 0, 0, 2, 1, 0, 0, 1}, .hosts = {"a", "b", "c"}};
  const auto text_of = [](int rank) { return std::string(rank, static_cast<char>('a' + rank)); };
  run_on_threads(cluster, [&](Communicator& communicator) {
    const int own = communicator.rank();
    const auto on_host = allgather_on_host(communicator, text_of(own), "texts");
    const auto gathered = gather_texts(communicator, text_of(own), "texts");
    for (int rank = 0; rank < communicator.size(); ++rank) {
      EXPECT_EQ(on_host.at(rank), cluster.nodes[rank] == cluster.nodes[own] ? text_of(rank) : "");
      if (own == 0) {
        EXPECT_EQ(gathered.at(rank), text_of(rank));
      }
    }
  });
}

/// A rank whose transfers never complete, and whose control messages the test delivers.
class StuckTransport final : public Transport {
 public:
  StuckTransport(int rank, int ranks)
      : placement_{.rank = rank, .hosts = std::vector<std::string>(ranks, "a")} {}

  const Placement& placement() const override { return placement_; }
  Request send(Route /*to*/, std::span<const std::byte> /*bytes*/) override { return 0; }
  Request receive(Route from, std::span<std::byte> /*bytes*/) override { return from.peer; }
  bool test(Request request) override {
    tested.push_back(request);
    return false;
  }
  Shared share(size_t /*bytes*/) override { return {}; }
  std::unique_ptr<Transport> split(int /*group*/) override { return nullptr; }
  void send_control(const ControlMessage& message) override { sent.push_back(message); }
  std::optional<ControlMessage> receive_control() override {
    if (on_receive) on_receive();
    if (inbox.empty()) return std::nullopt;
    ControlMessage message = std::move(inbox.front());
    inbox.pop_front();
    return message;
  }
  [[noreturn]] void end_job(const std::string& message, ExitCode /*code*/) override {
    fail(message);
  }

  std::vector<int> tested;
  std::vector<ControlMessage> sent;
  std::deque<ControlMessage> inbox;
  std::function<void()> on_receive;

 private:
  Placement placement_;
};

TEST(LargeJob, AHandshakeTestsABoundedNumberOfPeersPerPollAndEachInTurn) {
  const auto tests_per_poll = [](int ranks) {
    StuckTransport transport(0, ranks);
    MessageSchedule schedule;
    plan_reduce_to_one(schedule, {0, ranks}, 1, 4);
    const Signature signature;
    Handshake handshake(transport, 0);
    handshake.start(signature, schedule, std::nullopt);
    for (int poll = 0; poll < ranks; ++poll) handshake.check();
    EXPECT_EQ(std::set(transport.tested.begin(), transport.tested.end()).size(), ranks - 1);
    return transport.tested.size() / ranks;
  };
  EXPECT_EQ(tests_per_poll(512), tests_per_poll(64));
}

/// The watchdogs of ranks that all begin to wait at once, in simulated time. Rank 0 does not wait.
class WaitingJob {
 public:
  static constexpr int timeout = 400;

  explicit WaitingJob(int ranks) {
    for (int rank = 0; rank < ranks; ++rank) {
      Watchdog& watchdog = watchdogs_.emplace_back(transports_.emplace_back(rank, ranks));
      watchdog.set_timeout(timeout);
      watchdog.keep_alive();  // As in every step of training
    }
  }

  /// A message takes a second, so many ranks send before they hear of each other.
  void wait(int seconds) {
    for (int second = 0; second < seconds; ++second) {
      for (size_t rank = 1; rank < watchdogs_.size(); ++rank) watchdogs_[rank].watch("step 5", 1);
      for (int rank = 0; rank < std::ssize(transports_); ++rank) {
        for (const auto& [peer, kind, text] : std::exchange(transports_[rank].sent, {})) {
          transports_[peer].inbox.push_back({rank, kind, text});
          ++messages;
        }
      }
    }
  }

  /// Rank 0 answers as keep_alive() does.
  void answer_as_working() {
    for (const ControlMessage& check : std::exchange(transports_[0].inbox, {})) {
      transports_[0].send_control({check.peer, Kind::working});
    }
  }

  int64_t messages = 0;

 private:
  std::deque<StuckTransport> transports_;
  std::deque<Watchdog> watchdogs_;
};

TEST(LargeJob, NamesAStalledFirstRankWithLinearlyManyMessages) {
  const auto messages_per_rank = [](int ranks) {
    WaitingJob job(ranks);
    EXPECT_THAT([&] { job.wait(WaitingJob::timeout * 5 / 4); },
                fails("rank 0 (a) has not reached step 5", concat("the other ", ranks - 1)));
    return static_cast<double>(job.messages) / ranks;
  };
  EXPECT_LE(messages_per_rank(512), 1.25 * messages_per_rank(32));
}

TEST(LargeJob, WaitsForABusyFirstRankWithLinearlyManyMessages) {
  const auto messages_per_rank = [](int ranks) {
    WaitingJob job(ranks);
    for (int third = 0; third < 6; ++third) {
      job.wait(WaitingJob::timeout / 3);
      job.answer_as_working();
    }
    return static_cast<double>(job.messages) / ranks;
  };
  EXPECT_LE(messages_per_rank(256), 1.25 * messages_per_rank(32));
}

TEST(LargeJob, ARankStopsAnnouncingItsAbortWhenALowerRankHasFailedToo) {
  const auto messages = [](int ranks) {
    StuckTransport transport(5, ranks);
    int polls = 0;
    transport.on_receive = [&] {
      if (transport.sent.empty()) return;
      if (++polls == 1) transport.inbox.push_back({4, Kind::aborting});
      require(polls == 1, "rank 4 has ended the job");
    };
    EXPECT_THAT([&] { abort_job(transport, "no file", exit_failed); }, fails("rank 4 has ended"));
    return transport.sent.size();
  };
  EXPECT_EQ(messages(1024), messages(16));
}

TEST(LargeJob, TheOnlyFailingRankTellsEachOtherRankOnce) {
  StuckTransport transport(5, 100);
  EXPECT_THAT([&] { abort_job(transport, "no file", exit_failed); }, fails("no file"));
  std::vector<int> told{5};
  for (const ControlMessage& message : transport.sent) told.push_back(message.peer);
  std::ranges::sort(told);
  std::vector<int> all(100);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(told, all);
}

}  // namespace
}  // namespace ringtrain
