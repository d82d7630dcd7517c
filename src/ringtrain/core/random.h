#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace ringtrain {

/// The counter-based RNG Philox4x32-10 (Salmon et al., 2011), which gives 128 random bits as a pure
/// function of a key and a counter.
std::array<uint32_t, 4> philox(uint64_t key, uint64_t counter_low, uint64_t counter_high);

/// Derives an independent key from the run's seed for one purpose,
/// such as a parameter's name or "dropout".
uint64_t derive_key(uint64_t seed, std::string_view purpose);

/// A sequence of random numbers that is the same on every machine, unlike <random>'s distributions.
class RandomStream {
 public:
  explicit RandomStream(uint64_t key, uint64_t stream = 0) : key_(key), stream_(stream) {}

  uint32_t bits();
  /// Uniform in [0, bound).
  uint64_t below(uint64_t bound);
  /// Uniform in (0, 1).
  double uniform();
  double normal();
  /// Moves on as if bits() had been called this often. uniform() calls it once, and normal() twice.
  void skip(uint64_t draws);

 private:
  uint64_t key_;
  uint64_t stream_;
  uint64_t drawn_ = 0;
  std::array<uint32_t, 4> block_{};
};

/// Fisher-Yates, because std::shuffle differs from one standard library to the next.
template <class Item>
void shuffle(std::vector<Item>& items, RandomStream random) {
  for (size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[random.below(left)]);
  }
}

}  // namespace ringtrain
