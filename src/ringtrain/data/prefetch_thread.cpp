#include "ringtrain/data/prefetch_thread.h"

namespace ringtrain {

PrefetchThread::PrefetchThread() : thread_([this](const std::stop_token& stop) { run(stop); }) {}

void PrefetchThread::push(std::packaged_task<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  submitted_.notify_one();
}

void PrefetchThread::run(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    submitted_.wait(lock, stop, [&] { return !tasks_.empty(); });
    if (stop.stop_requested()) return;
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace ringtrain
