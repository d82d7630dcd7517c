#include "ringtrain/checkpoint/background_writer.h"

#include "ringtrain/core/clock.h"

namespace ringtrain {

BackgroundWriter::BackgroundWriter(const Path& path, RunState state, const std::string& vocabulary,
                                   std::span<const CheckpointArray> arrays)
    : thread_([this, path, state = std::move(state), &vocabulary, arrays] {
        const Stopwatch watch;
        Outcome outcome = Outcome::written;
        try {
          write_checkpoint(path, state, vocabulary, arrays,
                           [this](size_t index) { return take(index); });
        } catch (const std::exception&) {
          outcome = Outcome::failed;  // The caller writes the file again, and reports the cause.
        }
        const std::scoped_lock lock(mutex_);
        busy_seconds_ += watch.seconds();
        outcome_ = outcome;
        changed_.notify_all();
      }) {}

BackgroundWriter::~BackgroundWriter() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

Tensor BackgroundWriter::take(size_t index) {
  std::unique_lock lock(mutex_);
  written_ = index;
  changed_.notify_all();
  const Stopwatch waiting;
  changed_.wait(lock, [&] { return index < added_.size() || is_closed_; });
  busy_seconds_ -= waiting.seconds();
  require(index < added_.size(), "the save was given up");
  return added_[index];
}

void BackgroundWriter::add(Tensor values) {
  const std::scoped_lock lock(mutex_);
  added_.push_back(std::move(values));
  changed_.notify_all();
}

size_t BackgroundWriter::written() {
  const std::scoped_lock lock(mutex_);
  return written_;
}

void BackgroundWriter::wait_beyond(size_t count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return written_ > count || outcome_ != Outcome::running; });
}

auto BackgroundWriter::outcome() -> Outcome {
  const std::scoped_lock lock(mutex_);
  return outcome_;
}

double BackgroundWriter::busy_seconds() {
  const std::scoped_lock lock(mutex_);
  return busy_seconds_;
}

}  // namespace ringtrain
