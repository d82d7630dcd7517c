#include "ringtrain/train/output/output_folder.h"

#include "ringtrain/comm/transport/thread_transport.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

// The margin before a job's time limit allows for a save, but must not allow for such a wait.
TEST(OutputFolder, ASaveSaysHowLongItWaitedForTheDisk) {
  const ScratchFolder scratch;
  TrainSettings settings;
  settings.output_dir = scratch / "run";
  run_on_threads(2, [&](Communicator& communicator) {
    Log silent(false);
    OutputFolder folder(settings, communicator, silent);
    folder.begin_at(0, "problem");
    int attempts = 0;
    const auto write = [&](const Path& path) {
      if (attempts < 2) fail_to_write(path.string(), "No space left on device");
    };
    constexpr double shortest_pause = 0.1;
    EXPECT_GT(folder.save(1, write, [&] { ++attempts; }), 2 * shortest_pause);
    EXPECT_EQ(attempts, 3);
  });
}

}  // namespace
}  // namespace ringtrain
