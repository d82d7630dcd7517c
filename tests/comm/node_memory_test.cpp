#include <mutex>
#include <set>
#include <thread>

#include "comm/checked_sums.h"
#include "ringtrain/bench/known_sum.h"
#include "ringtrain/comm/algorithms/schedule.h"
#include "ringtrain/comm/host_threads.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/core/random.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using enum AllreduceAlgorithm;

constexpr int64_t capacity = 3 * segment_bytes / 4 + 7;

/// Each rank's node: one node, two even ones, cyclic and uneven ones, and one with a lone rank.
class OnNodes : public testing::TestWithParam<std::vector<int>> {
 protected:
  static void run(const std::function<void(Communicator&, const Tensor&)>& body) {
    run_on_threads(SimulatedCluster{GetParam()}, [&](Communicator& communicator) {
      const auto [shared, obstacle] =
          communicator.allocate_shared(DType::fp32, capacity, Copies::per_rank, "a buffer");
      ASSERT_TRUE(shared) << obstacle;
      body(communicator, shared);
    });
  }
};
INSTANTIATE_TEST_SUITE_P(SharedMemory, OnNodes,
                         testing::Values(std::vector{0, 0}, std::vector{0, 0, 0, 0, 0, 0, 0},
                                         std::vector{0, 0, 1, 1}, std::vector{0, 1, 2, 0, 1, 2},
                                         std::vector{0, 1, 0, 1, 0}, std::vector{0, 1, 1}),
                         [](const auto& nodes) {
                           std::string name;
                           for (const int node : nodes.param) name += concat(node);
                           return name;
                         });

TEST_P(OnNodes, SumsAnySliceExactlyAndLeavesTheRest) {
  run([](Communicator& communicator, const Tensor& shared) {
    for (const int64_t count : std::vector<int64_t>{0, 1, 17, 1024, 1025, capacity - 4}) {
      const KnownSum known(DType::fp32, communicator.rank(), communicator.size(), count);
      const Tensor slice = shared.slice(3, {count});
      known.fill(slice);
      shared.data<float>()[2] = shared.data<float>()[3 + count] = -1;
      communicator.allreduce(slice, "a slice");
      EXPECT_EQ(known.count_wrong(slice), 0) << count;
      EXPECT_EQ(shared.data<float>()[2] + shared.data<float>()[3 + count], -2) << count;
    }
    if (communicator.nodes() == 1) {
      EXPECT_EQ(communicator.bytes_sent(), 0);
    }
  });
}

TEST_P(OnNodes, TwoHalvesMakeAnAllreduce) {
  run([](Communicator& communicator, const Tensor& shared) {
    std::vector<float> own(capacity);
    for (const Tensor& values : {shared, shared.slice(1, {1}), tensor_of(own)}) {
      const KnownSum known(DType::fp32, communicator.rank(), communicator.size(), 0);
      known.fill(values);
      communicator.wait(communicator.start_reduce_scatter(values, automatic, "the first half"));
      communicator.wait(communicator.start_allgather(values, "the second half"));
      EXPECT_EQ(known.count_wrong(values), 0);
    }
  });
}

TEST_P(OnNodes, ARanksThreadsShareItsPart) {
  run_on_threads(SimulatedCluster{GetParam()}, [](Communicator& communicator) {
    int runs = 0;
    communicator.use_threads({3, [&](int shares, const std::function<void(int)>& work) {
                                ++runs;
                                std::vector<std::jthread> threads(shares);
                                for (int at = 0; at < shares; ++at)
                                  threads[at] = std::jthread(work, at);
                              }});
    const Tensor values =
        communicator.allocate_shared(DType::fp32, 200'003, Copies::per_rank, "a buffer").values;
    const KnownSum known(DType::fp32, communicator.rank(), communicator.size(), 0);
    known.fill(values);
    communicator.allreduce(values, "the whole");
    EXPECT_EQ(known.count_wrong(values), 0);
    known.fill(values);
    communicator.wait(communicator.start_reduce_scatter(values, automatic, "the first half"));
    communicator.wait(communicator.start_allgather(values, "the second half"));
    EXPECT_EQ(known.count_wrong(values), 0);
    if (communicator.local_rank() == 0) {
      EXPECT_GT(runs, 0);
    }
  });
}

TEST_P(OnNodes, ManyAtOnceGiveEveryRankAndRunTheSameBits) {
  std::mutex mutex;
  std::set<std::vector<float>> results;
  for (int attempt = 0; attempt < 3; ++attempt) {
    run([&](Communicator& communicator, const Tensor& shared) {
      const std::span values(shared.data<float>(), 10'000);
      RandomStream numbers(communicator.rank());
      for (float& value : values) value = static_cast<float>(numbers.normal());
      Communicator::Ticket last = 0;
      for (int64_t first = 0, count = 1; first + count < 10'000; first += count, count *= 2) {
        last = communicator.start_allreduce(shared.slice(first, {count}), automatic, "a bucket");
      }
      communicator.wait(last);
      const std::scoped_lock lock(mutex);
      results.emplace(values.begin(), values.begin() + 8191);
    });
  }
  EXPECT_EQ(results.size(), 1);
}

TEST(Staging, OrdinaryBuffersOfANodeNeedNoMessages) {
  for (const int ranks : {2, 3, 7}) {
    run_on_threads(ranks, [](Communicator& communicator) {
      // More are in flight than there are channels, and the longest wraps around the staging area.
      std::vector<std::vector<float>> arrays;
      Communicator::Ticket last = 0;
      const KnownSum known(DType::fp32, communicator.rank(), communicator.size(), 0);
      for (const size_t count : {300'007, 1025, 3, 32'768, 0, 100'001}) {
        const Tensor values = tensor_of(arrays.emplace_back(count));
        known.fill(values);
        last = communicator.start_allreduce(values, automatic, "an array");
      }
      communicator.wait(last);
      for (auto& array : arrays) EXPECT_EQ(known.count_wrong(tensor_of(array)), 0) << array.size();
      EXPECT_EQ(communicator.bytes_sent(), 0);
    });
  }
}

TEST(Staging, BlocksMayBeEmptyOrFarLongerThanTheOthers) {
  run_on_threads(3, [](Communicator& communicator) {
    const std::vector<int64_t> offsets{0, 0, 200'003, 200'010};
    std::vector<float> array(offsets.back());
    const Tensor values = tensor_of(array);
    const KnownSum known(DType::fp32, communicator.rank(), communicator.size(), 0);
    known.fill(values);
    communicator.wait(communicator.start_reduce_scatter(values, automatic, "sums", offsets));
    communicator.wait(communicator.start_allgather(values, "blocks", offsets));
    EXPECT_EQ(known.count_wrong(values), 0);
  });
}

TEST(SharedMemory, NoByteLeavesANodeTwice) {
  run_on_threads(SimulatedCluster{{0, 0, 1, 1}}, [](Communicator& communicator) {
    const Tensor shared =
        communicator.allocate_shared(DType::fp32, 1 << 18, Copies::per_rank, "a buffer").values;
    communicator.allreduce(shared, "all of it");
    EXPECT_EQ(communicator.bytes_sent(), shared.bytes() / 2);
  });
}

TEST(SharedMemory, WithoutSpaceEveryRankLearnsWhyAndMessagesStillWork) {
  for (const size_t max_bytes : {0, 1 << 20}) {
    run_on_threads(SimulatedCluster{{0, 0, 1}, max_bytes}, [](Communicator& communicator) {
      const auto [shared, obstacle] =
          communicator.allocate_shared(DType::fp32, 1 << 20, Copies::per_rank, "a buffer");
      EXPECT_FALSE(shared);
      EXPECT_NE(obstacle, "");
      EXPECT_EQ(CheckedSum<float>(communicator, 5, automatic).wrong(), 0);
    });
  }
}

TEST(SharedMemory, RanksThatGiveDifferentSlicesAreNamed) {
  const auto body = [](Communicator& communicator) {
    const Tensor shared =
        communicator.allocate_shared(DType::fp32, 9000, Copies::per_rank, "a buffer").values;
    communicator.allreduce(shared.slice(communicator.rank(), {8000}), "a slice");
  };
  EXPECT_THAT([&] { run_on_threads(2, body); }, fails("disagree", "rank 0", "rank 1"));
}

}  // namespace
}  // namespace ringtrain
