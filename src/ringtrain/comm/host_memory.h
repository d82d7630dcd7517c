#pragma once

#include "ringtrain/device/tensor.h"

namespace ringtrain {

/// The contents are arbitrary.
inline Tensor allocate_on_host(DType dtype, int64_t elements) {
  const auto words = (elements * size_of(dtype) + sizeof(int64_t) - 1) / sizeof(int64_t);
  return {std::make_shared_for_overwrite<int64_t[]>(words), dtype, {elements}};
}

}  // namespace ringtrain
