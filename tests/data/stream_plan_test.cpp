#include "ringtrain/data/stream_plan.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "data/formula_split.h"
#include "ringtrain/data/epoch_order.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

std::unique_ptr<SharePlan> new_plan(Split& split, int64_t batch, const Consumer& consumer = {},
                                    uint64_t seed = 5, int64_t epoch = 0) {
  return make_share_plan(split, {.global_batch_size = batch, .shuffle_seed = seed}, consumer,
                         {epoch, 0}, initial_stream_offsets(split, batch));
}

TEST(EpochOrder, HasEachBlockOnceAndKnowsWhereEachStarts) {
  for (const int64_t examples : {1, 4, 5, 8, 17, 68, 1025, 1027}) {
    const EpochOrder order(examples, 4, examples);
    std::set<int64_t> ids;
    for (int64_t position = 0; position < examples; ++position) {
      const int64_t slot = order.slot_at(position);
      ASSERT_LT(position, order.start_of(slot + 1));
      ids.insert(order.block_in(slot) * 4 + position - order.start_of(slot));
    }
    ASSERT_THAT(ids, SizeIs(examples));
    ASSERT_EQ(*ids.rbegin(), examples - 1);
  }
}

TEST(StreamPlan, IsForSplitsOfSeveralWindowsAndBatchesOfSeveralQuotas) {
  FormulaSplit one_window(768, image_size);
  FormulaSplit images(769, image_size);
  FormulaSplit pairs(769, pair_size);
  EXPECT_THAT(initial_stream_offsets(one_window, 100), IsEmpty());
  EXPECT_THAT(initial_stream_offsets(images, 15), IsEmpty());
  EXPECT_THAT(initial_stream_offsets(images, 100), SizeIs(8));
  EXPECT_THAT(initial_stream_offsets(images, int64_t{1} << 40), SizeIs(4096));
  EXPECT_THAT(initial_stream_offsets(pairs, 2500), SizeIs(4));
}

TEST(StreamPlan, AQuotaHoldsTheLongestExample) {
  FormulaSplit split(
      3000, [](int64_t id) { return id == 100 ? ExampleSize{.targets = 2000} : pair_size(id); });
  EXPECT_THAT(initial_stream_offsets(split, 10000), SizeIs(4));
  EXPECT_THAT(initial_stream_offsets(split, 10000, /*max_length=*/256), SizeIs(16));
  EXPECT_THAT(initial_stream_offsets(split, 3000), IsEmpty());
}

TEST(StreamPlan, ASplitThatIsSortedByLengthGetsManyBlocksPerStream) {
  FormulaSplit sorted(
      3500, [](int64_t id) { return ExampleSize{.targets = static_cast<int32_t>(1 + id / 100)}; });
  EXPECT_THAT(initial_stream_offsets(sorted, 100000), SizeIs(4));
}

TEST(StreamPlan, TheOrderDependsOnTheSeedAndTheEpoch) {
  FormulaSplit split(3001, image_size);
  const auto first_batch = [&](uint64_t seed, int64_t epoch) {
    return new_plan(split, 16, {}, seed, epoch)->next().micro_batches[0];
  };
  EXPECT_NE(first_batch(5, 0), first_batch(6, 0));
  EXPECT_NE(first_batch(5, 0), first_batch(5, 1));
  // Checkpoints hold offsets into this order.
  EXPECT_THAT(first_batch(5, 0), ElementsAre(2511, 2291, 1888, 2734, 1745, 1404, 2680, 1515, 1857,
                                             2138, 1363, 2130, 2611, 1989, 714, 1145));
}

TEST(StreamPlan, EveryBatchOfASortedSplitDrawsOnAllOfIt) {
  FormulaSplit split(25'700, image_size, 100);
  const auto plan = new_plan(split, 257);
  for (int step = 0; step < 100; ++step) {
    const Share share = plan->next();
    std::set<int64_t> tenths;
    for (const int64_t id : share.micro_batches[0]) tenths.insert(id / 2570);
    ASSERT_THAT(tenths, SizeIs(10));
  }
}

TEST(StreamPlan, ExamplesOfOneLengthAreDividedEvenlyAmongAnyRanks) {
  for (const auto formula : {image_size, window_size}) {
    FormulaSplit split(3001, formula);
    for (const int64_t ranks : {3, 7, 8, 50, 100, 130}) {
      int64_t total = 0;
      for (int64_t rank = 0; rank < ranks; ++rank) {
        const Share share = new_plan(split, 100 * formula(0).targets, {rank, ranks})->next();
        const int64_t examples = std::ssize(share.micro_batches[0]);
        ASSERT_THAT(examples, testing::AnyOf(100 / ranks, (100 + ranks - 1) / ranks));
        total += examples;
      }
      ASSERT_EQ(total, 100);
    }
  }
}

TEST(StreamPlan, TokensAreBalancedAmongRanksThatShareStreams) {
  FormulaSplit split(3001, conversation_size);
  constexpr int64_t batch = 5000;
  constexpr int64_t longest = 32;
  for (const int64_t ranks : {3, 7, 8, 20}) {
    for (int64_t rank = 0; rank < ranks; ++rank) {
      // Each of the 8 streams may leave an example's room unfilled.
      const int64_t items = new_plan(split, batch, {rank, ranks})->next().items;
      EXPECT_LE(std::abs(items - batch / ranks), longest * (1 + 8 / ranks));
    }
  }
}

TEST(StreamPlan, ARankPlansNoMoreAmongManyRanksThanAmongFew) {
  const auto sizes_read = [](int64_t ranks) {
    FormulaSplit split(int64_t{1} << 36, pair_size, 16);
    // Unlike a stored split, this one would have to be scanned for its longest example.
    const auto offsets = initial_stream_offsets(split, 2048 * ranks, /*max_length=*/32);
    const auto plan = make_share_plan(split, {.global_batch_size = 2048 * ranks, .shuffle_seed = 5},
                                      {ranks / 2, ranks}, {}, offsets);
    for (int step = 0; step < 50; ++step) plan->next();
    return split.sizes_read;
  };
  EXPECT_LE(sizes_read(1024), sizes_read(8));
}

TEST(StreamPlan, RefusesAPositionThatDoesNotFit) {
  FormulaSplit split(1000, pair_size);
  const auto resume = [&](int64_t offset, const std::vector<int64_t>& offsets) {
    make_share_plan(split, {.global_batch_size = 2000}, {}, {0, offset}, offsets);
  };
  EXPECT_NO_THROW(resume(507, {500, 7}));
  EXPECT_THAT([&] { resume(508, {501, 7}); }, refuses("stream_offsets"));
  EXPECT_THAT([&] { resume(507, {0, 0}); }, refuses("stream_offsets"));
  EXPECT_THAT([&] { resume(0, std::vector<int64_t>(2001)); }, refuses("2,001 streams"));
}

}  // namespace
}  // namespace ringtrain
