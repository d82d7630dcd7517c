#include <atomic>
#include <chrono>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>

#include "comm/checked_sums.h"
#include "ringtrain/comm/algorithms/choice.h"
#include "ringtrain/comm/algorithms/schedule.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/comm/transport/transport.h"
#include "ringtrain/core/random.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using enum AllreduceAlgorithm;

constexpr int64_t floats_per_segment = segment_bytes / 4;

class OnRanks : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Collectives, OnRanks, testing::Values(1, 2, 3, 4, 7, 64),
                         testing::PrintToStringParamName());

TEST_P(OnRanks, RingIsExactForAnyCount) {
  const int64_t ranks = GetParam();
  run_on_threads(GetParam(), [&](Communicator& communicator) {
    // All at once, which also queues more of them than there are channels.
    std::vector<CheckedSum<float>> sums;
    for (const int64_t count : std::set<int64_t>{0, 1, ranks - 1, ranks, ranks + 1, 1009}) {
      sums.emplace_back(communicator, count, ring);
    }
    for (const auto& sum : sums) EXPECT_EQ(sum.wrong(), 0) << "sum " << sum.ticket();
  });
}

TEST_P(OnRanks, RingSendsEachRanksShareTwice) {
  const int64_t ranks = GetParam();
  run_on_threads(GetParam(), [&](Communicator& communicator) {
    const int64_t count = 100 * ranks;
    EXPECT_EQ(CheckedSum<float>(communicator, count, ring).wrong(), 0);
    EXPECT_EQ(communicator.bytes_sent(), 4 * count * 2 * (ranks - 1) / ranks);
  });
}

TEST_P(OnRanks, RingIsExactBeyondABucket) {
  run_on_threads(GetParam(), [&](Communicator& communicator) {
    EXPECT_EQ(CheckedSum<float>(communicator, (1 << 20) + 5, ring).wrong(), 0);
  });
}

TEST_P(OnRanks, TheOtherAlgorithmsAreExact) {
  run_on_threads(GetParam(), [&](Communicator& communicator) {
    for (const auto algorithm : {automatic, reduce_to_one, recursive_doubling, halving_doubling}) {
      for (const int64_t count : {0, 1, 1009, 1031}) {
        EXPECT_EQ(CheckedSum<float>(communicator, count, algorithm).wrong(), 0)
            << name_of(algorithm) << " of " << count;
      }
    }
  });
}

TEST_P(OnRanks, AllgatherTakesUnequalAndEmptyTexts) {
  const auto text_of = [](int rank) {
    return std::string(rank == 2 ? segment_bytes + 1 : rank % 5 * 3, static_cast<char>(rank));
  };
  run_on_threads(GetParam(), [&](Communicator& communicator) {
    const auto texts = communicator.allgather(text_of(communicator.rank()), "texts");
    ASSERT_EQ(texts.size(), GetParam());
    for (int rank = 0; rank < GetParam(); ++rank) EXPECT_TRUE(texts[rank] == text_of(rank));
  });
}

TEST_P(OnRanks, AllgatherOfShortBlocksIsExact) {
  run_on_threads(GetParam(), [&](Communicator& communicator) {
    std::vector<int32_t> expected(5 * GetParam());
    std::iota(expected.begin(), expected.end(), 1);
    const Blocks all =
        communicator.allgather(std::span(expected).subspan(5 * communicator.rank(), 5));
    EXPECT_TRUE(std::ranges::equal(all.all<int32_t>(), expected));
  });
}

TEST_P(OnRanks, BarrierHoldsAllUntilTheLastArrives) {
  std::atomic<int> arrived = 0;
  run_on_threads(GetParam(), [&](Communicator& communicator) {
    if (communicator.rank() == GetParam() / 2) {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
    }
    ++arrived;
    communicator.barrier("all");
    EXPECT_EQ(arrived, GetParam());
  });
}

TEST(Allreduce, IsExactAroundSegmentsAndBeyondABucket) {
  for (const int ranks : {2, 3}) {
    run_on_threads(ranks, [&](Communicator& communicator) {
      // The last has more segments in a chunk than can be in flight at once.
      for (const int64_t count : {ranks * floats_per_segment, ranks * floats_per_segment + 1,
                                  ranks * floats_per_segment * 17 + 5}) {
        for (const auto algorithm :
             {ring, reduce_to_one, recursive_doubling, halving_doubling, automatic}) {
          EXPECT_EQ(CheckedSum<float>(communicator, count, algorithm).wrong(), 0) << count;
        }
      }
    });
  }
}

TEST(Allreduce, HalvingDoublingIsExactBeyondTheWindow) {
  run_on_threads(5, [](Communicator& communicator) {
    const int64_t count = 2 * (max_segments_in_flight + 1) * floats_per_segment + 3;
    EXPECT_EQ(CheckedSum<float>(communicator, count, halving_doubling).wrong(), 0);
  });
}

TEST(Allreduce, SumsEveryTypeWithEveryAlgorithm) {
  run_on_threads(3, [](Communicator& communicator) {
    for (const auto algorithm : all_algorithms) {
      EXPECT_EQ(CheckedSum<float>(communicator, 101, algorithm).wrong(), 0);
      EXPECT_EQ(CheckedSum<double>(communicator, 1009, algorithm).wrong(), 0);
      EXPECT_EQ(CheckedSum<int32_t>(communicator, 101, algorithm).wrong(), 0);
      EXPECT_EQ(CheckedSum<int64_t>(communicator, 1009, algorithm).wrong(), 0);
      std::vector<BFloat16> halves(101, BFloat16(communicator.rank() + 0.5F));
      communicator.wait(communicator.start_allreduce(tensor_of(halves), algorithm, "halves"));
      for (const BFloat16 sum : halves) EXPECT_EQ(static_cast<float>(sum), 4.5);
    }
    std::vector<uint8_t> bytes(4);
    EXPECT_THAT([&] { communicator.allreduce(tensor_of(bytes), "bytes"); }, fails("uint8"));
  });
}

TEST(Allreduce, RefusesNcclForHostMemory) {
  run_on_threads(2, [](Communicator& communicator) {
    EXPECT_THAT([&] { CheckedSum<float>(communicator, 1, nccl); }, fails("NCCL", "host memory"));
  });
}

TEST(Allreduce, EveryAlgorithmHasTheNameOfItsFlagValue) {
  for (const auto& [name, algorithm] : allreduce_names()) EXPECT_EQ(name_of(algorithm), name);
}

TEST(Allreduce, FinishesInOrderByPollingAlone) {
  run_on_threads(3, [](Communicator& communicator) {
    const CheckedSum<float> slow(communicator, 7 * floats_per_segment, ring);
    const CheckedSum<float> quick(communicator, 1, ring);
    while (!communicator.finished(quick.ticket())) {
      communicator.poll();
      std::this_thread::yield();
    }
    EXPECT_TRUE(communicator.finished(slow.ticket()));
    EXPECT_EQ(slow.wrong() + quick.wrong(), 0);
  });
}

TEST(Allreduce, GivesTheSameBitsWhateverTheDelays) {
  for (const auto algorithm :
       {ring, reduce_to_one, recursive_doubling, halving_doubling, automatic}) {
    std::mutex mutex;
    std::set<std::vector<std::vector<float>>> results;
    for (int run = 0; run < 10; ++run) {
      run_on_threads(3, [&](Communicator& communicator) {
        RandomStream numbers(communicator.rank());
        RandomStream delays(run, communicator.rank());
        std::vector<std::vector<float>> buckets(6, std::vector<float>(257));
        Communicator::Ticket last = 0;
        for (auto& bucket : buckets) {
          for (float& value : bucket) value = static_cast<float>(numbers.normal());
          std::this_thread::sleep_for(std::chrono::microseconds(delays.below(1000)));
          last = communicator.start_allreduce(tensor_of(bucket), algorithm, "bucket");
        }
        communicator.wait(last);
        const std::scoped_lock lock(mutex);
        results.insert(buckets);
      });
    }
    EXPECT_EQ(results.size(), 1) << name_of(algorithm);
  }
}

TEST(Allreduce, AutomaticTakesTheRingForAllButShortMessages) {
  EXPECT_EQ(choose_by_messages(1 << 20, 2), ring);
  EXPECT_EQ(choose_by_messages(64 << 20, 512), ring);
  EXPECT_EQ(choose_by_messages(16, 8), recursive_doubling);
  EXPECT_EQ(choose_by_messages(16, 512), recursive_doubling);
}

TEST(Allreduce, AutomaticTakesHalvingDoublingWhereTheRingHasTooManyHops) {
  EXPECT_EQ(choose_by_messages(128 << 10, 128), halving_doubling);
  EXPECT_EQ(choose_by_messages(9 << 20, 128), halving_doubling);
  EXPECT_EQ(choose_by_messages(512 << 10, 96), halving_doubling);
  EXPECT_EQ(choose_by_messages(32 << 20, 1024), halving_doubling);
  EXPECT_EQ(choose_by_messages(2 << 20, 96), ring);
}

TEST(Allgather, TakesTheRingOnlyForLargeBlocks) {
  EXPECT_TRUE(prefers_bruck(1024 * 100, 1024));
  EXPECT_FALSE(prefers_bruck(1024 * segment_bytes, 1024));
}

TEST(Schedule, HalvingDoublingSendsAsLittleAsTheRingInLogarithmicRounds) {
  MessageSchedule schedule;
  plan_halving_doubling(schedule, {5, 1024}, 1024, 4);
  EXPECT_EQ(schedule.sends.size(), 20);
  int64_t bytes = 0;
  for (const auto& send : schedule.sends) bytes += send.extent.bytes;
  EXPECT_EQ(bytes, 2 * 1023 * 4);
}

TEST(Schedule, RecursiveDoublingTakesLogarithmicRounds) {
  MessageSchedule schedule;
  plan_recursive_doubling(schedule, {5, 1024}, 4, 4);
  EXPECT_EQ(schedule.sends.size(), 10);
}

TEST(Broadcast, ReachesAllFromAnyRoot) {
  run_on_threads(7, [](Communicator& communicator) {
    for (const auto& [root, count] :
         {std::pair<int, int64_t>{0, 3}, {3, 0}, {4, 1}, {6, 2 * floats_per_segment + 1}}) {
      std::vector<int32_t> expected(count);
      std::iota(expected.begin(), expected.end(), root + 1);
      auto values = communicator.rank() == root ? expected : std::vector<int32_t>(count);
      communicator.broadcast(tensor_of(values), root, "values");
      EXPECT_TRUE(values == expected) << "from " << root;
    }
  });
}

/// Expects that the messages cover [0, bytes) exactly once, in pieces that MPI can count.
void expect_tiling(std::span<const MessageSchedule::Message> messages, int64_t bytes) {
  std::vector<std::pair<int64_t, int64_t>> extents;
  for (const auto& message : messages) {
    extents.emplace_back(message.extent.offset, message.extent.bytes);
  }
  std::ranges::sort(extents);
  int64_t end = 0;
  for (const auto& [offset, length] : extents) {
    ASSERT_EQ(offset, end);
    ASSERT_LE(length, Transport::max_message_bytes);
    end += length;
  }
  EXPECT_EQ(end, bytes);
}

TEST(Schedule, SplitsCountsThatAnIntCannotHold) {
  constexpr int64_t count = (int64_t{1} << 31) + 5;
  MessageSchedule around;
  plan_ring_allreduce(around, {1, 2}, count, 4);
  expect_tiling(around.sends, 4 * count);
  expect_tiling(around.receives, 4 * count);

  MessageSchedule to_one;
  plan_reduce_to_one(to_one, {1, 2}, count, 4);
  expect_tiling(to_one.sends, 4 * count);

  MessageSchedule down;
  plan_broadcast(down, {1, 2}, 0, count);
  expect_tiling(down.receives, count);

  MessageSchedule gather;
  plan_ring_allgather(gather, {1, 2}, std::array<Extent, 2>{{{0, count}, {count, 1}}});
  expect_tiling(gather.receives, count);
}

TEST(PointToPoint, OnlyTheTwoEndsTakePartAndCollectivesGoOnMeanwhile) {
  run_on_threads(3, [&](Communicator& communicator) {
    std::vector<float> sent((max_segments_in_flight + 2) * floats_per_segment + 1);
    std::iota(sent.begin(), sent.end(), 0.0F);
    std::vector<float> received(sent.size());
    const CheckedSum<float> sum(communicator, 1009, ring);
    if (communicator.rank() == 0) communicator.sendrecv(tensor_of(sent), 2, {}, 0, "a message");
    if (communicator.rank() == 2) {
      communicator.sendrecv({}, 0, tensor_of(received), 0, "a message");
      EXPECT_EQ(received, sent);
    }
    EXPECT_EQ(sum.wrong(), 0);
  });
}

}  // namespace
}  // namespace ringtrain
