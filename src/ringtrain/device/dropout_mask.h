#pragma once

#include <cstdint>

#include "ringtrain/device/host_device.h"

namespace ringtrain {

/// The dropout mask of one row, the same on every backend.
///
/// A row's key is drawn with Philox from the seed, step, example and position, and travels with the
/// batch, so a mask does not depend on which rank holds the example. What is left to do for each
/// element is a stateless 32-bit hash, which vectorises and fuses into any kernel.
class RowMask {
 public:
  /// All that tells one row's mask from another's.
  struct Seed {
    uint32_t first = 0;
    uint32_t second = 0;
  };

  /// Keeps everything.
  RowMask() = default;

  /// `row_keys` may be null when `rate` is zero.
  RINGTRAIN_HOST_DEVICE RowMask(float rate, uint32_t site, const int64_t* row_keys, int64_t row) {
    if (rate != 0) *this = RowMask(rate, seed_of(site, row_keys[row]));
  }

  RINGTRAIN_HOST_DEVICE RowMask(float rate, Seed seed)
      : seed_(seed),
        threshold_(static_cast<uint32_t>(rate * 4294967296.0F)),
        scale_(1 / (1 - rate)) {}

  RINGTRAIN_HOST_DEVICE static Seed seed_of(uint32_t site, int64_t row_key) {
    const auto key = static_cast<uint64_t>(row_key);
    const uint32_t first = mix(static_cast<uint32_t>(key) + site * golden, site);
    return {first, mix(static_cast<uint32_t>(key >> 32), first)};
  }

  /// The mask of another row, at the same rate.
  RINGTRAIN_HOST_DEVICE RowMask with(Seed seed) const {
    RowMask other = *this;
    other.seed_ = seed;
    return other;
  }

  /// What to multiply a feature by: 0 if it is dropped, and otherwise 1 / (1 - rate).
  RINGTRAIN_HOST_DEVICE float operator()(int64_t feature) const {
    const uint32_t bits = mix(static_cast<uint32_t>(feature) * golden + seed_.first, seed_.second);
    return bits >= threshold_ ? scale_ : 0.0F;
  }

  /// The feature that a query row's weight on a key counts as; `key` is within its sequence.
  RINGTRAIN_HOST_DEVICE static int64_t attention_feature(int64_t head, int64_t key) {
    return (head << 20) + key;
  }

 private:
  static constexpr uint32_t golden = 0x9E3779B9;

  // The multipliers are from Chris Wellons's search for low-bias integer hashes.
  RINGTRAIN_HOST_DEVICE static uint32_t mix(uint32_t bits, uint32_t salt) {
    bits = (bits ^ bits >> 16) * 0x21F0AAAD ^ salt;
    bits = (bits ^ bits >> 15) * 0x735A2D97;
    return bits ^ bits >> 15;
  }

  Seed seed_;
  uint32_t threshold_ = 0;
  float scale_ = 1;
};

}  // namespace ringtrain
