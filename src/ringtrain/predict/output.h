#pragma once

#include <optional>
#include <span>
#include <string>

#include "ringtrain/comm/communicator.h"
#include "ringtrain/core/files.h"

namespace ringtrain {

/// The results of `decode`, one line per input. Every rank makes the same calls, and rank 0 writes.
class PredictionOutput {
 public:
  /// An empty path means standard output. Refuses a file that cannot be written.
  PredictionOutput(const Path& path, Communicator& communicator);

  void add(std::span<const std::string> lines);
  /// Whether a person sees the results, and so wants them as they grow.
  bool is_terminal() const;
  /// Writes the beginning of the next result. add() is then given the rest.
  void add_part(std::string_view text);
  /// A file appears under its name only now, so that a failed run leaves no partial one.
  void finish();
  int64_t count() const { return count_; }

 private:
  bool writes_;
  std::optional<AtomicFile> file_;
  int64_t count_ = 0;
};

}  // namespace ringtrain
