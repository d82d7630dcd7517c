#pragma once

#include <functional>
#include <memory>

namespace ringtrain {

/// Keeps freed blocks for reuse, so that a steady step asks the system for no memory.
///
/// A block may be reused as soon as the host drops it. That is safe for work on one stream; whoever
/// uses a block on another stream keeps it until an event says that the work is done.
/// For one thread. Blocks may outlive the allocator.
class CachingAllocator {
 public:
  struct Source {
    /// Returns null when memory has run out.
    std::function<void*(size_t bytes)> acquire;
    std::function<void(void* block)> release;
    /// Throws the error for a request that failed even after the cache was emptied.
    std::function<void(size_t wanted, size_t held)> report_exhaustion;
    /// Whether to cut blocks from larger segments and merge them again when they are freed. That
    /// wastes least when sizes vary, and suits a GPU, where all that is held is really taken. Host
    /// memory does better with whole blocks, which keep their huge pages and their place in cache.
    bool split_blocks = false;
    /// For a source that would grant more than it has.
    size_t max_bytes = SIZE_MAX;
  };

  /// Without `caching` every block is fresh and of the exact size, so checkers see overruns.
  CachingAllocator(Source source, bool caching);

  /// Null for zero bytes.
  std::shared_ptr<void> allocate(size_t bytes);
  size_t held_bytes() const;
  /// The most that live blocks have asked for at one time, and the most that was ever held.
  size_t peak_allocated_bytes() const;
  size_t peak_held_bytes() const;

 private:
  class Pool;
  std::shared_ptr<Pool> pool_;
};

/// Ordinary memory, aligned for any vector instruction.
CachingAllocator::Source host_memory_source();

}  // namespace ringtrain
