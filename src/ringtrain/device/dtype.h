#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace ringtrain {

/// Only the collectives take the last three, for the arrays of other frameworks.
enum class DType : uint8_t { fp32, bf16, fp64, int32, int64, uint8, fp16, int8, int16 };

size_t size_of(DType dtype);
std::string_view name_of(DType dtype);

/// The upper half of an fp32 number, for host code.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  /// Rounds to nearest, ties to even; a NaN stays a NaN.
  explicit constexpr BFloat16(float value) : bits(round(std::bit_cast<uint32_t>(value))) {}
  explicit constexpr operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

 private:
  static constexpr uint16_t round(uint32_t wide) {
    const bool nan = (wide & 0x7FFFFFFF) > 0x7F800000;
    return static_cast<uint16_t>((nan ? wide | 0x400000 : wide + 0x7FFF + (wide >> 16 & 1)) >> 16);
  }
};

template <class Element>
constexpr DType dtype_of() {
  using Plain = std::remove_const_t<Element>;
  if constexpr (std::is_same_v<Plain, float>) {
    return DType::fp32;
  } else if constexpr (std::is_same_v<Plain, BFloat16>) {
    return DType::bf16;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return DType::fp64;
  } else if constexpr (std::is_same_v<Plain, int32_t>) {
    return DType::int32;
  } else if constexpr (std::is_same_v<Plain, int64_t>) {
    return DType::int64;
  } else {
    static_assert(std::is_same_v<Plain, uint8_t>, "no DType holds this type");
    return DType::uint8;
  }
}

}  // namespace ringtrain
