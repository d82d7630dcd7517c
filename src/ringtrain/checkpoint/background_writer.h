#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "ringtrain/checkpoint/checkpoint.h"

namespace ringtrain {

/// Runs write_checkpoint() on a thread of its own, which is handed the arrays one after the other.
class BackgroundWriter {
 public:
  enum class Outcome : uint8_t { running, written, failed };

  /// `vocabulary` and `arrays` must outlive this object.
  BackgroundWriter(const Path& path, RunState state, const std::string& vocabulary,
                   std::span<const CheckpointArray> arrays);
  BackgroundWriter(const BackgroundWriter&) = delete;
  BackgroundWriter& operator=(const BackgroundWriter&) = delete;
  /// Completes the file if every array has been added, and otherwise removes it.
  ~BackgroundWriter();

  /// The values must stay as they are until they are written.
  void add(Tensor values);
  /// How many arrays are written so far.
  size_t written();
  /// Returns once more than `count` arrays are written, or the outcome is known.
  void wait_beyond(size_t count);

  Outcome outcome();
  /// The seconds that the thread spent on writing, and not on waiting for arrays.
  double busy_seconds();

 private:
  Tensor take(size_t index);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Tensor> added_;
  size_t written_ = 0;
  bool is_closed_ = false;
  Outcome outcome_ = Outcome::running;
  double busy_seconds_ = 0;
  std::thread thread_;
};

}  // namespace ringtrain
