#include "ringtrain/checkpoint/checkpoint.h"

#include <cmath>
#include <fstream>

#include "ringtrain/checkpoint/checkpoint_folder.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/core/random.h"
#include "ringtrain/train/output/metrics_log.h"
#include "support/expect.h"
#include "support/scratch.h"
#include "train/lookup_model.h"

namespace ringtrain {
namespace {

void idle() {}

class Checkpoint : public testing::Test {
 protected:
  void save() {
    run_on_threads(1, [&](Communicator& alone) {
      ArrayCollector collector(*saved.backend, alone, arrays_to_save(saved.replica, {}, alone));
      write_checkpoint(path, state, "subwords", collector.arrays(),
                       [&](size_t index) { return collector.collect(index); });
    });
  }

  /// Either the file is refused, or all that it gives is right.
  bool is_refused_or_reads_right(const std::string& bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
    RunState found;
    try {
      found = inspect_checkpoint(path, idle);
    } catch (const InputError&) {
      ++refusals;
      return true;
    }
    const LookupReplica restored;
    restored.set_weights(std::vector<float>(6));
    run_on_threads(
        1, [&](Communicator& alone) { restore_checkpoint(path, restored.replica, {}, alone); });
    return found.json() == state.json() && restored.weights() == saved.weights();
  }

  ScratchFolder folder;
  Path path = folder / "checkpoint-7.h5";
  RunState state{.hparams = HParams({{"whole", 1}, {"real", 1.0}, {"flag", true}, {"word", "1"}}),
                 .step = 7,
                 .position = {2, 3},
                 .unreported = {.count = 4, .objective = NAN}};
  LookupReplica saved;
  int refusals = 0;
};

TEST_F(Checkpoint, KeepsTheTypesOfHyperparametersAndThePosition) {
  save();
  const RunState found = inspect_checkpoint(path, idle);
  EXPECT_EQ(found.hparams.values(), state.hparams.values());
  EXPECT_EQ(found.position, state.position);
  EXPECT_TRUE(std::isnan(found.unreported.objective));
}

TEST_F(Checkpoint, IsNeverWrittenWithAValueThatIsNotFinite) {
  saved.set_weights({0, 0, NAN, 0, 0, 0});
  EXPECT_THAT([&] { save(); }, fails("parameters/table", "finite"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Checkpoint, IsRefusedWhenTruncated) {
  save();
  const std::string whole = read_file(path);
  int tries = 0;
  for (size_t size = 0; size < whole.size(); size += 97, ++tries) {
    EXPECT_TRUE(is_refused_or_reads_right(whole.substr(0, size))) << size;
  }
  EXPECT_EQ(refusals, tries);
}

TEST_F(Checkpoint, IsNeverMisreadWithABitFlipped) {
  save();
  const std::string whole = read_file(path);
  RandomStream random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    std::string damaged = whole;
    const uint64_t bit = random.below(8 * whole.size());
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    EXPECT_TRUE(is_refused_or_reads_right(damaged)) << "bit " << bit;
  }
  EXPECT_GT(refusals, 100);
}

TEST(CheckpointFolder, KeepsTheNewestAndTheBest) {
  const ScratchFolder folder;
  for (const int step : {5, 10, 20, 100, 200}) write_file(checkpoint_path(folder.path(), step), "");
  write_file(folder / "checkpoint-1e1.h5", "a user's own file");
  // The lowest loss of all is at a step without a checkpoint.
  prune_checkpoints(folder.path(), 2, {{5, NAN}, {10, 0.3}, {15, 0.1}, {20, 0.4}, {200, 0.5}});
  using testing::Key;
  EXPECT_THAT(list_checkpoints(folder.path()), testing::ElementsAre(Key(10), Key(100), Key(200)));
  EXPECT_TRUE(exists(folder / "checkpoint-1e1.h5"));
}

TEST(MetricsLog, DropsTornLinesAndThoseAfterTheCheckpoint) {
  const ScratchFolder folder;
  const std::string kept = "{\"step\":5,\"split\":\"eval\",\"loss\":0.5}\n";
  write_file(folder / "metrics.jsonl",
             kept + "{\"step\":6,\"split\":\"train\"}\n{\"step\":4,\"spl");
  MetricsLog log(folder.path(), "toy", 5);
  EXPECT_THAT(log.history("loss"), testing::ElementsAre(testing::Pair(5, 0.5)));
  log.flush();
  EXPECT_EQ(read_file(folder / "metrics.jsonl"), kept);
}

}  // namespace
}  // namespace ringtrain
