#include "ringtrain/device/dtype.h"

#include <array>

namespace ringtrain {

size_t size_of(DType dtype) {
  constexpr std::array<size_t, 9> sizes{4, 2, 8, 4, 8, 1, 2, 1, 2};
  return sizes.at(static_cast<size_t>(dtype));
}

std::string_view name_of(DType dtype) {
  constexpr std::array names{"fp32",  "bf16", "fp64", "int32", "int64",
                             "uint8", "fp16", "int8", "int16"};
  return names.at(static_cast<size_t>(dtype));
}

}  // namespace ringtrain
