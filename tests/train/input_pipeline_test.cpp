#include "ringtrain/train/input_pipeline.h"

#include <algorithm>
#include <fstream>
#include <mutex>
#include <thread>

#include "data/formula_split.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/data/dataset_writer.h"
#include "ringtrain/data/stream_plan.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;
using Settings = InputPipeline::Settings;

/// What all ranks together got in one step, and where it left them.
struct Step {
  std::vector<int64_t> ids;
  int64_t items = 0;
  int64_t count = 0;
  PlanPosition position;
  std::vector<int64_t> stream_offsets;

  bool operator==(const Step&) const = default;
};

Step take_step(InputPipeline& input, int64_t micro_batches = 1) {
  const auto [items, count] = input.begin_step();
  std::vector<int64_t> ids;
  for (int64_t index = 0; index < micro_batches; ++index) {
    std::visit([&](const auto& some) { ids.insert(ids.end(), some.ids.begin(), some.ids.end()); },
               input.next_micro_batch());
  }
  input.end_step();
  return {ids, items, count, input.position(), input.gather_stream_offsets()};
}

struct Case {
  const char* name;
  FormulaSplit::Formula formula;
  int64_t batch;
  int64_t max_length = 0;
  int64_t examples = 1501;

  Settings start() const {
    FormulaSplit split(examples, formula);
    return {.plan = {batch, max_length, 5}, .stream_offsets = initial_stream_offsets(split, batch)};
  }

  std::vector<Step> run(int ranks, const Settings& settings, int64_t epochs) const {
    std::vector<Step> steps;
    std::mutex mutex;
    run_on_threads(ranks, [&](Communicator& communicator) {
      FormulaSplit split(examples, formula);
      InputPipeline input(split, settings, communicator);
      for (size_t index = 0; input.position().epoch < epochs; ++index) {
        Step own = take_step(input, settings.micro_batches);
        const std::vector<int64_t> ids = std::exchange(own.ids, {});
        const std::scoped_lock lock(mutex);
        if (index == steps.size()) steps.push_back(own);
        own.ids = steps[index].ids;
        EXPECT_EQ(own, steps[index]);
        steps[index].ids.insert(steps[index].ids.end(), ids.begin(), ids.end());
      }
    });
    for (Step& step : steps) std::ranges::sort(step.ids);
    return steps;
  }
};

const Case pairs{"pairs", pair_size, 2500, 28};

class Input : public testing::TestWithParam<Case> {};

INSTANTIATE_TEST_SUITE_P(EveryKind, Input,
                         testing::Values(Case{"images", image_size, 100}, pairs,
                                         Case{"windows", window_size, 1610},
                                         Case{"conversations", conversation_size, 1200},
                                         Case{"batch_above_the_split", image_size, 20'000},
                                         Case{"one_window", pair_size, 2500, 28, 700}),
                         [](const auto& each) { return each.param.name; });

TEST_P(Input, GivesTheSameBatchesOnAnyRanksAndMicroBatches) {
  Settings settings = GetParam().start();
  const std::vector<Step> alone = GetParam().run(1, settings, 2);
  for (const auto& [ranks, micro_batches] : {std::pair{1, 6}, {2, 1}, {3, 2}, {7, 1}}) {
    settings.micro_batches = micro_batches;
    EXPECT_EQ(GetParam().run(ranks, settings, 2), alone) << ranks << " ranks";
  }
}

TEST_P(Input, UsesEachExampleOncePerEpochAndCountsItsTargets) {
  const Case& data = GetParam();
  std::vector<int64_t> fitting;
  for (int64_t id = 0; id < data.examples; ++id) {
    if (!data.formula(id).exceeds(data.max_length)) fitting.push_back(id);
  }
  std::vector<int64_t> used;
  for (const Step& step : data.run(3, data.start(), 2)) {
    GlobalBatch batch;
    for (const int64_t id : step.ids) batch.examples.push_back({id, data.formula(id)});
    ASSERT_EQ(step.items, batch.items());
    ASSERT_EQ(step.count, batch.count());
    ASSERT_THAT(step.items, testing::AllOf(testing::Gt(0), testing::Le(data.batch)));
    used.insert(used.end(), step.ids.begin(), step.ids.end());
    if (step.position.offset > 0) continue;
    std::ranges::sort(used);
    ASSERT_EQ(std::exchange(used, {}), fitting);
  }
}

TEST_P(Input, TakesAsManyStepsAsWereCountedInAdvance) {
  const Settings settings = GetParam().start();
  FormulaSplit split(GetParam().examples, GetParam().formula);
  EXPECT_EQ(batches_per_epoch(split, settings.plan, std::ssize(settings.stream_offsets)),
            std::ssize(GetParam().run(1, settings, 1)));
}

TEST_P(Input, ResumesAfterAnyStepOnOtherRanks) {
  Settings settings = GetParam().start();
  const std::vector<Step> unbroken = GetParam().run(3, settings, 2);
  for (auto step = unbroken.begin(); step->position.epoch == 0; ++step) {
    settings.position = step->position;
    settings.stream_offsets = step->stream_offsets;
    ASSERT_EQ(GetParam().run(2, settings, 2), std::vector(step + 1, unbroken.end()));
  }
}

TEST(InputPipeline, RanksWhoseStreamsEndEarlyWaitForTheOthers) {
  const auto sorted = [](int64_t id) { return ExampleSize{.targets = id < 1490 ? 2 : 60}; };
  const Case uneven{"", sorted, 600};
  Settings settings = uneven.start();
  settings.stream_offsets = {300, 0, 375, 20};
  settings.position.offset = 695;
  EXPECT_EQ(uneven.run(4, settings, 2), uneven.run(1, settings, 2));
}

TEST(InputPipeline, WorksWithMoreRanksThanExamplesInABatch) {
  const Case images{"", image_size, 2, 0, 9};
  Settings settings = images.start();
  settings.stream_offsets = {0, 0};
  EXPECT_EQ(images.run(3, settings, 2), images.run(1, settings, 2));
}

TEST(InputPipeline, SkipsTheRestOfAnEpochThatANewMaxLengthLeavesOut) {
  const auto one_short = [](int64_t id) { return ExampleSize{.targets = id == 0 ? 1 : 9}; };
  const Case data{"", one_short, 2000};
  Settings settings = data.start();
  const std::vector<Step> steps = data.run(1, settings, 1);
  const auto used = std::ranges::find_if(steps, [](const Step& step) { return step.ids[0] == 0; });
  ASSERT_EQ(used->position.epoch, 0);
  settings.position = used->position;
  settings.stream_offsets = used->stream_offsets;
  settings.plan.max_length = 5;
  settings.epochs = 1;
  EXPECT_THAT(data.run(2, settings, 1), ElementsAre(testing::Field(&Step::ids, ElementsAre(0))));
}

// The ids come from the first release's code.
TEST(InputPipeline, KeepsTheReleasedOrderForAPositionWithoutStreams) {
  run_on_threads(1, [](Communicator& alone) {
    FormulaSplit split(3001, pair_size);
    const auto batch_at = [&](PlanPosition position) {
      InputPipeline input(split, {.plan = {100, 28, 5}, .position = position}, alone);
      return take_step(input).ids;
    };
    EXPECT_THAT(batch_at({0, 0}), ElementsAre(1413, 384, 447, 105, 1608, 810, 931));
    EXPECT_THAT(batch_at({1, 2000}), ElementsAre(1352, 813, 1029, 2379, 2862, 227));
  });
}

/// Fails after a number of calls, and if the thread that made it reads an example.
class FailingSplit final : public FormulaSplit {
 public:
  FailingSplit() : FormulaSplit(int64_t{1} << 20, image_size, 1) {}

  std::vector<ExampleSize> sizes(int64_t first, int64_t count) override {
    if (sizes_read >= good_sizes) refuse("the sizes are damaged");
    return FormulaSplit::sizes(first, count);
  }
  Examples read(std::span<const int64_t> ids) override {
    if (ids.empty()) return {};
    EXPECT_NE(std::this_thread::get_id(), maker_);
    if (reads++ >= good_reads) refuse("the examples are damaged");
    return FormulaSplit::read(ids);
  }

  int64_t good_sizes = INT64_MAX;
  int64_t good_reads = INT64_MAX;
  int64_t reads = 0;

 private:
  std::thread::id maker_ = std::this_thread::get_id();
};

TEST(InputPipeline, ThrowsAnErrorInTheStepThatItConcernsAndNotBefore) {
  for (const bool in_sizes : {false, true}) {
    run_on_threads(1, [&](Communicator& alone) {
      FailingSplit split;
      InputPipeline input(split, {.plan = {64}, .stream_offsets = {0, 0}}, alone);
      // The first windows hold four batches, and the fourth looks at the example after it.
      if (in_sizes) split.good_sizes = split.sizes_read + window_blocks;
      if (!in_sizes) split.good_reads = 3;
      for (int step = 0; step < 3; ++step) EXPECT_EQ(take_step(input).items, 64);
      EXPECT_THAT([&] { take_step(input); }, refuses(in_sizes ? "sizes" : "examples", "damaged"));
    });
  }
}

int64_t bytes_read_by_this_process() {
  std::ifstream counters("/proc/self/io");
  std::string name;
  int64_t bytes = 0;
  counters >> name >> bytes;
  return bytes;
}

TEST(InputPipeline, RanksTogetherReadAStoredSplitAboutOncePerEpoch) {
  const ScratchFolder folder;
  const Path path = dataset_path(folder.path(), "toy");
  DatasetWriter writer(path);
  writer.start(ImageFeatures{.height = 8, .width = 8, .channels = 1, .classes = 10});
  const std::vector<uint8_t> pixels(64);
  for (int id = 0; id < 300'000; ++id) writer.add_image(SplitName::train, pixels, id % 10);
  writer.add_image(SplitName::dev, pixels, 0);
  writer.commit();

  // On one rank, the 512 streams need more blocks than one window has.
  for (const int ranks : {1, 7, 8}) {
    const int64_t before = bytes_read_by_this_process();
    run_on_threads(ranks, [&](Communicator& communicator) {
      const Dataset dataset = open_dataset(folder.path(), "toy");
      InputPipeline input(*dataset.train,
                          {.plan = {4096},
                           .stream_offsets = initial_stream_offsets(*dataset.train, 4096),
                           .epochs = 1},
                          communicator);
      while (input.position().epoch == 0) take_step(input);
    });
    const auto bytes = static_cast<double>(bytes_read_by_this_process() - before);
    EXPECT_NEAR(bytes / static_cast<double>(file_size(path)), 1, 0.25) << ranks << " ranks";
  }
}

}  // namespace
}  // namespace ringtrain
