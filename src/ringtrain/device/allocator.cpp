#include "ringtrain/device/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <vector>

#include "ringtrain/core/error.h"
#include "ringtrain/device/segments.h"
#include "ringtrain/job/memory_limit.h"

namespace ringtrain {
namespace {

size_t round_bytes_up(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

// Eight sizes per doubling: batches of slightly different lengths then share blocks.
size_t size_class(size_t bytes) {
  return round_bytes_up(bytes, std::max<size_t>(256, std::bit_floor(bytes) / 8));
}

// Segments grow with the job. Each then holds many blocks, so that little is lost at its end, and
// yet the unused part of the newest is small. A GPU maps its memory in pages of 2 MiB.
size_t segment_size(size_t block, size_t peak_allocated) {
  constexpr size_t page = size_t{2} << 20;
  constexpr size_t max_growth = size_t{512} << 20;
  return round_bytes_up(std::max(block, std::min(peak_allocated / 8, max_growth)), page);
}

void* acquire_host_memory(size_t bytes) {
  constexpr size_t huge_page = size_t{2} << 20;
  const bool large = bytes >= huge_page;
  void* block = nullptr;
  if (posix_memalign(&block, large ? huge_page : 64, bytes) != 0) return nullptr;
  // GEMMs stride across many small pages; huge ones spare the TLB.
  if (large) madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  return block;
}

}  // namespace

class CachingAllocator::Pool {
 public:
  Pool(Source source, bool caching) : source_(std::move(source)), caching_(caching) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { empty_cache(); }

  MemoryBlock take(size_t bytes) {
    if (!caching_) return acquire(bytes, bytes);
    return source_.split_blocks ? take_part(round_bytes_up(bytes, Segments::alignment))
                                : take_whole(size_class(bytes));
  }

  void give_back(MemoryBlock block) {
    if (!caching_) return release(block);
    if (source_.split_blocks) return segments_.give_back(block.address);
    idle_[block.bytes].push_back(block.address);
  }

  size_t held_bytes() const { return held_; }

  size_t allocated = 0;
  size_t peak_allocated = 0;
  size_t peak_held = 0;

 private:
  MemoryBlock take_whole(size_t bytes) {
    for (auto bin = idle_.lower_bound(bytes); bin != idle_.end() && bin->first < 2 * bytes; ++bin) {
      if (bin->second.empty()) continue;
      // The block freed last is the likeliest to be in cache still.
      const MemoryBlock block{bin->second.back(), bin->first};
      bin->second.pop_back();
      return block;
    }
    return acquire(bytes, bytes);
  }

  MemoryBlock take_part(size_t bytes) {
    if (void* address = segments_.take(bytes)) return {address, bytes};
    // Any segment that is idle now has been outgrown. Releasing it waits for the device, so that is
    // done only when the peak has risen, which it stops doing once the largest batch has been seen.
    const size_t peak = std::max(peak_allocated, allocated + bytes);
    if (peak > peak_at_last_release_ && release_idle_segments()) peak_at_last_release_ = peak;
    segments_.add(acquire(segment_size(bytes, peak), bytes));
    return {segments_.take(bytes), bytes};
  }

  /// Gets `preferred` bytes from the source, or `needed` if memory is short.
  MemoryBlock acquire(size_t preferred, size_t needed) {
    const auto take = [&](size_t bytes) {
      return MemoryBlock{bytes > source_.max_bytes - held_ ? nullptr : source_.acquire(bytes),
                         bytes};
    };
    MemoryBlock block = take(preferred);
    if (block.address == nullptr) {
      empty_cache();
      block = take(needed);
    }
    if (block.address == nullptr) source_.report_exhaustion(needed, held_);
    held_ += block.bytes;
    peak_held = std::max(peak_held, held_);
    return block;
  }

  void release(MemoryBlock block) {
    source_.release(block.address);
    held_ -= block.bytes;
  }

  /// Returns whether there was any.
  bool release_idle_segments() {
    const std::vector<MemoryBlock> idle = segments_.remove_idle();
    for (const MemoryBlock& segment : idle) release(segment);
    return !idle.empty();
  }

  void empty_cache() {
    release_idle_segments();
    for (const auto& [bytes, addresses] : idle_) {
      for (void* address : addresses) release({address, bytes});
    }
    idle_.clear();
  }

  Source source_;
  bool caching_;
  std::map<size_t, std::vector<void*>> idle_;  ///< Whole blocks, by size
  Segments segments_;
  size_t held_ = 0;
  size_t peak_at_last_release_ = 0;
};

CachingAllocator::CachingAllocator(Source source, bool caching)
    : pool_(std::make_shared<Pool>(std::move(source), caching)) {}

std::shared_ptr<void> CachingAllocator::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  const MemoryBlock block = pool_->take(bytes);
  pool_->allocated += bytes;
  pool_->peak_allocated = std::max(pool_->peak_allocated, pool_->allocated);
  return {block.address, [pool = pool_, block, bytes](void*) {
            pool->allocated -= bytes;
            pool->give_back(block);
          }};
}

size_t CachingAllocator::held_bytes() const { return pool_->held_bytes(); }

size_t CachingAllocator::peak_allocated_bytes() const { return pool_->peak_allocated; }

size_t CachingAllocator::peak_held_bytes() const { return pool_->peak_held; }

CachingAllocator::Source host_memory_source() {
  return {
      .acquire = acquire_host_memory,
      .release = [](void* block) { std::free(block); },
      .report_exhaustion =
          [](size_t wanted, size_t held) {
            throw OutOfMemory(
                concat("out of memory: ", byte_size(static_cast<double>(wanted)),
                       " more is needed, with ", byte_size(static_cast<double>(held)), " in use."),
                "Lower batch_size, raise gradient_accumulation_steps, or ask for more memory.");
          },
      .max_bytes = static_cast<size_t>(host_memory_limit()),
  };
}

}  // namespace ringtrain
