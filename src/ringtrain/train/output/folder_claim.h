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

 private:
  void release();

  Path path_;
  std::jthread heartbeat_;
};

}  // namespace ringtrain
