#pragma once

#include "ringtrain/comm/timeline/clock_offset.h"
#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"
#include "ringtrain/device/backend.h"
#include "ringtrain/trace/recorder.h"

namespace ringtrain {

/// `--timeline`: every rank's ops and collectives, in one file of Chrome's trace event format.
/// With an empty path it does nothing. Every rank makes the same calls.
class Timeline {
 public:
  /// Refuses a path that cannot be written. Replaces `backend` by one that records, so nothing may
  /// refer to it yet.
  Timeline(Path path, std::unique_ptr<Backend>& backend, Communicator& communicator);
  /// Of the collectives alone.
  Timeline(Path path, Communicator& communicator);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  /// Only warns if it fails, since the run itself has not. After no step it leaves the file alone.
  void write(Log& log);

 private:
  Path path_;
  Communicator& communicator_;
  bool on_gpu_ = false;
  bool of_steps_ = false;
  std::shared_ptr<SpanRecorder> recorder_;
  ClockOffset offset_at_start_;
};

}  // namespace ringtrain
