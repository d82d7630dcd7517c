#include "ringtrain/backends/cpu/thread_scratch.h"

#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {

auto ThreadScratch::take(int threads, int64_t floats) -> std::shared_ptr<const Buffers> {
  // Small pages lie at random places, so a GEMM's block in them would crowd some sets of the cache.
  constexpr int64_t huge_page = 2 << 20;
  const int64_t wanted = floats * static_cast<int64_t>(sizeof(float));
  const auto bytes = static_cast<size_t>(caching_ ? round_up(wanted, huge_page) : wanted);
  if (!caching_ || kept_.use_count() != 1 || bytes > bytes_) {
    kept_ = std::make_shared<Buffers>();
    bytes_ = bytes;
  }
  while (std::ssize(*kept_) < threads) kept_->push_back(allocator_.allocate(bytes_));
  return kept_;
}

}  // namespace ringtrain::cpu
