#pragma once

#include <bit>
#include <cstdint>

namespace ringtrain {

/// An IEEE half-precision number. Its conversions have no branches, so loops over them vectorise.
struct Float16 {
  uint16_t bits;

  Float16() = default;

  /// Rounds to nearest, ties to even.
  explicit Float16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = wide & 0x7FFFFFFF;
    // The last place of 0.5 is that of a subnormal half, so this addition does the rounding.
    const uint32_t subnormal =
        std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000;
    const uint32_t normal = (magnitude - rebias + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    uint32_t half = choose(magnitude < min_normal, subnormal, normal);
    half = choose(magnitude >= overflow, 0x7C00, half);
    half = choose(magnitude > 0x7F800000, 0x7E00, half);
    bits = static_cast<uint16_t>(half | (wide >> 16 & 0x8000));
  }

  explicit operator float() const {
    const uint32_t magnitude = bits & 0x7FFFU;
    const auto subnormal =
        std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
    const uint32_t normal = (magnitude << 13) + choose(magnitude >= 0x7C00, 2 * rebias, rebias);
    return std::bit_cast<float>(choose(magnitude < 0x400, subnormal, normal) | (bits & 0x8000U)
                                                                                   << 16);
  }

 private:
  // These are bit patterns of fp32 numbers.
  static constexpr uint32_t rebias = (127U - 15) << 23;
  static constexpr uint32_t min_normal = (127U - 14) << 23;
  static constexpr uint32_t overflow = (127U + 16) << 23;

  static uint32_t choose(bool first, uint32_t one, uint32_t other) {
    const uint32_t mask = 0U - static_cast<uint32_t>(first);
    return (one & mask) | (other & ~mask);
  }
};

}  // namespace ringtrain
