#pragma once

#include <functional>
#include <thread>

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

/// Keeps a second live job out of an output folder, without file locks.
///
/// Each job writes its own claim file and then checks all others. So if two jobs start together, at
/// least one sees the other. A claim is dead if its process is gone from this host, if Slurm says
/// that its job is over, or if its heartbeat has stopped. The checks are tried in that order.
class FolderClaim {
 public:
  /// Refuses a folder that a live job has claimed. Calls `keep_alive` while it waits for a
  /// heartbeat.
  FolderClaim(const Path& folder, Log& log, const std::function<void()>& keep_alive);
  FolderClaim(const FolderClaim&) = delete;
  FolderClaim& operator=(const FolderClaim&) = delete;
  ~FolderClaim() { release(); }

  /// This job's claim file, which exists for as long as the folder is this job's.
  const Path& path() const { return path_; }
  /// Call this before each write. It fails if the folder was deleted, moved or taken over.
  void check() const;

 private:
  void release();

  Path path_;
  std::jthread heartbeat_;
};

/// Whether a job is using the folder, as far as one can tell without waiting or writing.
bool has_live_claim(const Path& folder);

}  // namespace ringtrain
