#include <atomic>
#include <chrono>
#include <thread>

#include "comm/checked_sums.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/comm/watchdog/stall_report.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/environment.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using Body = std::function<void(Communicator&)>;

/// Runs a job once, and returns the error that ended it.
std::string error_of(int ranks, const Body& body) {
  try {
    run_on_threads(ranks, body);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

template <class... Parts>
auto has(const Parts&... parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

std::string named(int rank) { return describe_rank(rank, host_name()); }

void sleep_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

TEST(Mismatch, NamesRanksAndSizes) {
  const auto error = error_of(3, [](Communicator& communicator) {
    CheckedSum<float>(communicator, communicator.rank() == 1 ? 2000 : 1000,
                      AllreduceAlgorithm::ring)
        .wrong();
  });
  EXPECT_THAT(error, has(named(1) + " is at a checked sum: allreduce (ring) of 2,000 fp32 values",
                         "of 1,000 fp32 values"));
}

TEST(Mismatch, NamesTypesOfEqualSize) {
  const auto error = error_of(2, [](Communicator& communicator) {
    int32_t value = 0;
    const DType dtype = communicator.rank() == 0 ? DType::fp32 : DType::int32;
    communicator.allreduce(Tensor::borrow(&value, dtype, {1}), "one");
  });
  EXPECT_THAT(error, has("1 fp32 value", "1 int32 value"));
}

TEST(Mismatch, IsNoticedWhenAllOnlySend) {
  const auto error = error_of(2, [](Communicator& communicator) {
    std::vector<float> values(1);
    communicator.broadcast(tensor_of(values), communicator.rank(), "weights");
  });
  EXPECT_THAT(error, has("from rank 0", "from rank 1"));
}

TEST(Mismatch, NamesARankThatLeavesEarly) {
  const auto error = error_of(4, [](Communicator& communicator) {
    if (communicator.rank() != 2) communicator.barrier("step 7");
  });
  EXPECT_THAT(error, has(named(2) + " is at the end of the job", "step 7: barrier"));
}

TEST(Together, GivesEveryRankTheFirstFailureWithItsCode) {
  run_on_threads(4, [](Communicator& communicator) {
    communicator.together("nothing", [] {});
    try {
      communicator.together("reading", [&] {
        if (communicator.rank() == 1) refuse("no such file");
        if (communicator.rank() == 3) fail("disk on fire");
      });
      ADD_FAILURE() << "nothing was thrown";
    } catch (const SharedError& error) {
      EXPECT_EQ(error.what(), named(1) + ": no such file\n1 other rank failed too.");
      EXPECT_EQ(error.code(), exit_bad_input);
    }
  });
}

TEST(Together, NamesNoRankWhenAllFailAlike) {
  const auto error = error_of(3, [](Communicator& communicator) {
    communicator.together("reading", [] { refuse("no such file"); });
  });
  EXPECT_EQ(error, "no such file");
}

TEST(Threads, AnErrorOnOneRankEndsAllAndIsRethrown) {
  const auto body = [](Communicator& communicator) {
    if (communicator.rank() == 2) refuse("only here");
    communicator.barrier("never");
  };
  EXPECT_THAT([&] { run_on_threads(3, body); }, refuses("only here"));
}

TEST(Threads, APendingThatCannotFinishEndsTheJobWithTheFirstError) {
  const auto error = error_of(2, [](Communicator& communicator) {
    if (communicator.rank() == 1) fail("disk on fire");
    std::vector<float> values(20'000);
    const Pending pending = communicator.allreduce_async(values, Reduction::sum, "values");
  });
  EXPECT_EQ(error, "disk on fire");
}

/// The error of a job of three in which `absent` is silent until the others have given up.
std::string error_without(int absent, const Body& wait) {
  std::atomic<bool> over = false;
  return error_of(3, [&](Communicator& communicator) {
    communicator.set_stall_timeout(1);
    communicator.set_stall_advice("Try again.");
    if (communicator.rank() == absent) {
      while (!over) sleep_briefly();
      return;
    }
    EXPECT_ANY_THROW(wait(communicator));
    over = true;
  });
}

TEST(Watchdog, NamesTheAbsentRankEvenIfItIsTheFirst) {
  const auto error =
      error_without(0, [](Communicator& communicator) { communicator.barrier("step 12"); });
  EXPECT_THAT(error, has(named(0), "not reached step 12", "\nTry again."));
}

TEST(Watchdog, CoversWaitsForOtherThings) {
  const auto error = error_without(2, [](Communicator& communicator) {
    communicator.wait_until([] { return false; }, "the GPU's bucket 3");
  });
  EXPECT_THAT(error, has(named(2), "not reached the GPU's bucket 3"));
}

TEST(Watchdog, LongWorkThatKeepsAliveIsNoStall) {
  const auto error = error_of(3, [](Communicator& communicator) {
    communicator.set_stall_timeout(1);
    for (const Stopwatch work; communicator.rank() == 1 && work.seconds() < 1.6;) {
      communicator.keep_alive();
      const Stopwatch batch;
      communicator.wait_until([&] { return batch.seconds() > 0.2; }, "a batch on the GPU");
    }
    communicator.barrier("after the evaluation");
  });
  EXPECT_EQ(error, "no error");
}

TEST(StallReport, SaysWhoIsWhere) {
  using Answers = std::vector<std::optional<std::string>>;
  const Placement placement{.hosts = {"a", "a", "b", "b"}};
  EXPECT_EQ(report_stall(placement, Answers{"step 5", "step 5", "step 5", {}}, 30),
            "rank 3 (b) has not reached step 5, after 30 s; the other 3 ranks have.");
  EXPECT_EQ(report_stall(placement, Answers{"step 5", {}, {}, {}}, 30),
            "rank 1 (a), rank 2 (b) and rank 3 (b) have not reached step 5, after 30 s; "
            "rank 0 (a) has.");
  EXPECT_EQ(report_stall(placement, Answers{"step 5", "step 4", "step 5", "step 5"}, 30),
            "step 5 has not completed after 30 s.\nrank 1 (a) has reached step 4.\n"
            "rank 0 (a), rank 2 (b) and rank 3 (b) have reached step 5.");
  EXPECT_THAT(report_stall(placement, Answers(4, "step 5"), 30), has("every rank has reached it"));
}

TEST(StallReport, StaysShortForALargeJob) {
  const Placement placement{.hosts = std::vector<std::string>(1000, "a")};
  std::vector<std::optional<std::string>> answers(1000);
  answers[0] = "step 5";
  EXPECT_THAT(report_stall(placement, answers, 30), has("rank 16 (a) and 983 more have not"));
}

}  // namespace
}  // namespace ringtrain
