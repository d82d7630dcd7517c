#pragma once

#include <functional>
#include <thread>

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

/// Keeps a second live job out of an output folder, without file locks.
///
/// Each job writes a claim file of its own and then judges everyone else's, so of two that start
/// together at least one sees the other. A claim is dead if its process is gone from this host; or
/// else if Slurm says that its job is over; or else if its heartbeat stands still.
class FolderClaim {
 public:
  /// Refuses a folder that a live job has. Calls `keep_alive` while it listens for a heartbeat.
  FolderClaim(const Path& folder, Log& log, const std::function<void()>& keep_alive);
  FolderClaim(const FolderClaim&) = delete;
  FolderClaim& operator=(const FolderClaim&) = delete;
  ~FolderClaim() { release(); }

 private:
  void release();

  Path path_;
  std::jthread heartbeat_;
};

}  // namespace ringtrain
