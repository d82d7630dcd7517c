#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ringtrain/device/allocator.h"

namespace ringtrain::cpu {

/// Working memory for each thread, which is kept from one op to the next. A thread is the first to
/// touch its own buffer, so Linux places it in that thread's NUMA domain.
class ThreadScratch {
 public:
  using Buffers = std::vector<std::shared_ptr<void>>;

  /// Without `caching` every buffer is fresh and of the exact size, so checkers see overruns.
  explicit ThreadScratch(bool caching) : caching_(caching) {}

  /// A buffer of `floats` for each of the first `threads` threads.
  std::shared_ptr<const Buffers> take(int threads, int64_t floats);

 private:
  bool caching_;
  CachingAllocator allocator_{host_memory_source(), /*caching=*/false};
  std::shared_ptr<Buffers> kept_;
  size_t bytes_ = 0;  ///< Of each kept buffer
};

}  // namespace ringtrain::cpu
