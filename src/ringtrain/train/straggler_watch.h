#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/log.h"
#include "ringtrain/train/trainer.h"

namespace ringtrain {

/// Finds the ranks that are steadily slower than the others, from one window of steps at a time.
class StragglerFinder {
 public:
  /// A rank's time in the forward and backward passes, and their amount of work in any unit.
  struct Effort {
    double seconds = 0;
    double work = 0;
  };

  struct Straggler {
    int rank = 0;
    double slowdown = 1;  ///< Against the median rank, in the mildest of its windows
  };

  static constexpr int steady_windows = 8;

  /// Takes one effort per rank. Returns the new stragglers, the slowest first.
  std::vector<Straggler> add_window(std::span<const Effort> efforts);

 private:
  struct Record {
    int slow_windows = 0;  ///< In a row
    double slowdown = 1;
    bool is_named = false;
  };

  std::vector<Record> records_;
};

/// Takes a trainer's steps, and logs a warning about a rank that holds up the others. Rank 0
/// compares their times about once a second, and a GPU never waits for that.
class StragglerWatch {
 public:
  StragglerWatch(Backend& backend, Communicator& communicator, Log& log);

  /// See Trainer::step().
  int64_t step(Trainer& trainer);

 private:
  void close_window();

  Communicator& communicator_;
  Log& log_;
  bool is_gpu_;
  std::unique_ptr<Timer> timer_;
  StragglerFinder finder_;
  int64_t window_steps_ = 10;
  int64_t steps_ = 0;
  double wall_seconds_ = 0;
  StragglerFinder::Effort effort_;
};

}  // namespace ringtrain
