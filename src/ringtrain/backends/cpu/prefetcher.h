#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {

constexpr int64_t cache_line = 64;

/// Rows of memory that will be needed soon.
struct Region {
  const std::byte* first = nullptr;
  int64_t stride = 0;  ///< In bytes
  int64_t rows = 0;
  int64_t bytes = 0;  ///< Of each row

  int64_t cache_lines() const { return rows * divide_up(bytes, cache_line); }
};

/// Brings regions into the L2 cache a few lines at a time, between the steps of a computation. A
/// core can wait for only a dozen lines at once, so asking for all of them together would stall it.
class Prefetcher {
 public:
  using Regions = std::array<Region, 3>;

  /// It is done after `steps` calls of step().
  Prefetcher(const Regions& regions, int64_t steps) : next_(regions.data()) {
    for (const Region& region : regions) remaining_ += region.cache_lines();
    pace_ = divide_up(remaining_, steps > 0 ? steps : 1);
  }

  void step() {
    for (int64_t count = pace_; count > 0 && remaining_ > 0; --count, --remaining_) {
      if (at_ >= region_.bytes) start_row();
      __builtin_prefetch(region_.first + at_, 0, 2);
      at_ += cache_line;
    }
  }

 private:
  void start_row() {
    at_ = 0;
    region_.first += region_.stride;
    --region_.rows;
    while (region_.rows <= 0 || region_.bytes == 0) region_ = *next_++;
  }

  const Region* next_;
  Region region_;
  int64_t at_ = 0;
  int64_t remaining_ = 0;
  int64_t pace_;
};

}  // namespace ringtrain::cpu
