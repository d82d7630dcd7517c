#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/train/early_stopping.h"
#include "ringtrain/train/metrics.h"
#include "ringtrain/train/output/folder_claim.h"

namespace ringtrain {

/// A run's output folder. Every rank makes the same calls; rank 0 alone touches the files.
class OutputFolder {
 public:
  /// Creates and claims the folder.
  OutputFolder(Path path, Communicator& communicator, Log& log);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  /// Removes the folder if this object created it and it is still empty.
  ~OutputFolder();

  /// Sets the folder back to how it was when `step` was saved.
  void begin_at(int64_t step, const std::string& problem);
  /// Whether metrics.jsonl has an evaluation at this step, or a later one.
  bool has_evaluated(int64_t step) const { return last_evaluation_ >= step; }
  /// Given `latest`, an evaluation that is not recorded yet, says whether to stop early now.
  /// Without it, says whether the run has already stopped early.
  bool has_stopped_improving(const EarlyStopping& rule, const std::optional<Measurement>& latest);
  void record(const Measurement& measurement);
  /// `write` runs on rank 0, and is given the checkpoint's path. `assist` runs on every rank, and
  /// completes the collectives that `write` starts. On rank 0 it runs after `write`, even if that
  /// failed.
  void save(int64_t step, const std::function<void(const Path&)>& write,
            const std::function<void()>& assist);
  void prune(int64_t keep);
  /// Writes the file `stopped`, which tells a batch script that the run should be resumed.
  void mark_stopped(const std::string& reason);
  /// What the user can do if the job ends now.
  const std::string& advice() const { return advice_; }

 private:
  void advise_resuming_from(int64_t step);

  Path path_;
  Communicator& communicator_;
  bool created_ = false;
  std::optional<FolderClaim> claim_;
  std::optional<MetricsLog> metrics_;
  int64_t last_evaluation_ = 0;
  std::string advice_;
};

}  // namespace ringtrain
