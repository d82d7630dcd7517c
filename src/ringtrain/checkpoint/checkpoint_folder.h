#pragma once

#include <map>
#include <optional>

#include "ringtrain/checkpoint/run_state.h"
#include "ringtrain/comm/communicator.h"
#include "ringtrain/core/log.h"

/// The checkpoints in an output folder.
namespace ringtrain {

Path checkpoint_path(const Path& folder, int64_t step);
/// The checkpoints' paths, by step.
std::map<int64_t, Path> list_checkpoints(const Path& folder);

struct FoundCheckpoint {
  Path path;  ///< Of the file, or of a pretrained model's folder
  RunState state;
};

/// Skips damaged checkpoints with a warning. Returns nothing for a folder without checkpoints, and
/// refuses a folder that has only damaged ones.
std::optional<FoundCheckpoint> newest_valid_checkpoint(const Path& folder, Log& log,
                                                       const std::function<void()>& keep_alive);
/// The same for a job: rank 0 looks, and tells the others.
std::optional<FoundCheckpoint> find_newest_checkpoint(const Path& folder,
                                                      Communicator& communicator, Log& log);
/// The same for a folder that must have one, or for a checkpoint's own path.
FoundCheckpoint find_checkpoint(const Path& file_or_folder, Communicator& communicator, Log& log);

/// Before resuming at `step`: renames later checkpoints, which were found damaged, to *.damaged,
/// and removes what interrupted writes left behind.
void clear_damaged_files(const Path& folder, int64_t step);

/// Keeps the newest `keep` (all if that is zero), and the one with the lowest of `dev_losses`.
void prune_checkpoints(const Path& folder, int64_t keep,
                       const std::map<int64_t, double>& dev_losses);

}  // namespace ringtrain
