#pragma once

#include <future>

#include "ringtrain/comm/communicator.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/train/output/folder_claim.h"
#include "ringtrain/train/output/metrics_log.h"
#include "ringtrain/train/setup/settings.h"

namespace ringtrain {

/// A run's output folder. Every rank makes the same calls; rank 0 alone touches the files. Before
/// each write it checks that the folder is still this job's, and ends the job if it is not.
class OutputFolder {
 public:
  /// Creates and claims the folder.
  OutputFolder(const TrainSettings& settings, Communicator& communicator, Log& log);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  /// Removes the folder if this object created it and it is still empty.
  ~OutputFolder();

  /// Sets the folder back to how it was when `step` was saved, and removes surplus checkpoints.
  void begin_at(int64_t step, const std::string& problem);
  /// Runs `write` on rank 0. From then on, run.json also gets the reason if the job is aborted.
  void describe_run(const std::function<void()>& write);

  /// Whether metrics.jsonl has an evaluation at this step, or a later one.
  bool has_evaluated(int64_t step) const { return last_evaluation_ >= step; }
  /// Given `latest`, an evaluation that is not recorded yet, says whether to stop early now.
  /// Without it, says whether the run has already stopped early.
  bool has_stopped_improving(const EarlyStopping& rule, const std::optional<Measurement>& latest);
  /// A failed write only gives a warning, and is made up later.
  void record(const Measurement& measurement);
  /// Tells Vertex AI, if the run is one of its trials.
  void report_objective(const Measurement& evaluation);
  /// `write` runs on rank 0, and is given the checkpoint's path. `assist` runs on every rank, and
  /// completes the collectives that `write` starts. On rank 0 it runs after `write`, even if that
  /// failed. If the disk refuses the file, both run again for a while. Returns the seconds that
  /// were lost in that way.
  double save(int64_t step, const std::function<void(const Path&)>& write,
              const std::function<void()>& assist);
  /// The two ends of a save that is written in the background. `start` runs on rank 0. The end
  /// also prunes, in the background too, because removing a large file is slow.
  void begin_save(int64_t step, const std::function<void(const Path&)>& start);
  void end_save(int64_t step);
  void prune();
  /// For a file that checkpoints depend on. `write` is given the folder, and is retried as in
  /// save().
  void write_once(const std::string& label, const std::function<void(const Path&)>& write);

  /// Fails if metrics are still missing from the files after a while.
  void mark_finished();
  /// Also writes the file `stopped`, which tells a batch script that the run should be resumed.
  void mark_stopped(const std::string& reason);
  /// This is not a collective, and it never throws.
  void mark_failed(const std::string& reason) const;

  /// What the user can do if the job ends now.
  const std::string& advice() const { return advice_; }

 private:
  void write_on_first_rank(const std::string& label, const std::function<void()>& write);
  double retry_failed_writes(const std::string& label, const std::function<void()>& write,
                             const std::function<void()>& assist);
  void make_room_and_wait(const WriteError& failure, double waited, double patience);
  void flush_metrics();
  void wait_for_pruning();
  std::map<int64_t, double> dev_losses() const { return metrics_->history("loss"); }
  void advise_resuming_from(int64_t step);

  const TrainSettings& settings_;
  Path path_;
  Communicator& communicator_;
  Log& log_;
  bool created_ = false;
  bool is_described_ = false;
  std::optional<FolderClaim> claim_;
  std::optional<MetricsLog> metrics_;
  bool metrics_are_behind_ = false;
  int64_t last_evaluation_ = 0;
  Stopwatch since_save_;
  std::string advice_;
  std::future<void> pruning_;
};

}  // namespace ringtrain
