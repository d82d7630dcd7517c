#pragma once

#include "ringtrain/checkpoint/background_writer.h"
#include "ringtrain/train/output/output_folder.h"

namespace ringtrain {

/// Saves a run's checkpoints. Every rank makes the same calls.
///
/// For a save in the background, each rank copies its parts of the arrays into a snapshot, and a
/// thread of rank 0 writes the file. Only the main threads may communicate, so the parts of other
/// ranks travel between steps, as fast as that thread makes room for them.
class CheckpointSaver {
 public:
  CheckpointSaver(const Replica& replica, const OptimizerState& optimizer,
                  const std::string& vocabulary, OutputFolder& folder, Communicator& communicator,
                  Log& log);

  /// Returns when the checkpoint is on disk.
  void save(const RunState& state);
  /// Reserves the memory for a snapshot, if the nodes can spare it, and returns whether it is
  /// there. Calling this well before the first save in the background shortens that save's pause.
  bool reserve_snapshot();
  /// Returns after the snapshot, or acts as save() if there is no memory for one.
  void save_in_background(const RunState& state);
  /// Call this between steps, to move the save in flight on. It waits for no disk.
  void advance();
  /// Waits for the save in flight. The two kinds of save begin with this.
  void finish();

  /// How long save() would take now, judging by the slowest save so far.
  double expected_seconds() const { return (in_flight_ ? 2 : 1) * longest_seconds_; }

 private:
  void refuse_unequal_replicas(int64_t step);
  size_t end_of_next_arrays();
  void exchange_progress();
  void write_now(const RunState& state);
  void report(int64_t step, double seconds, double paused);

  const Replica& replica_;
  const std::string& vocabulary_;
  OutputFolder& folder_;
  Communicator& communicator_;
  Log& log_;
  ArrayCollector collector_;
  bool has_explained_pauses_ = false;
  double longest_seconds_ = 0;

  std::optional<RunState> in_flight_;
  size_t collected_ = 0;
  Stopwatch since_snapshot_;
  double copying_seconds_ = 0;
  double waiting_seconds_ = 0;
  std::optional<BackgroundWriter> writer_;  ///< On rank 0. It reads what the collector holds.
};

}  // namespace ringtrain
