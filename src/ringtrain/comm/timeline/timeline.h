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
  /// Throws if the path cannot be written. It replaces `backend` with one that records its ops, so
  /// nothing else may refer to the backend yet.
  Timeline(Path path, std::unique_ptr<Backend>& backend, Communicator& communicator);
  /// Records only the collectives.
  Timeline(Path path, Communicator& communicator);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  /// If writing fails, this only warns, because the run itself has succeeded. If a training run
  /// made no step, the file is left unchanged.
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
