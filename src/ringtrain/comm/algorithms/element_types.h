#pragma once

#include "ringtrain/comm/algorithms/float16.h"
#include "ringtrain/device/dtype.h"

namespace ringtrain {

/// Calls work(element, number), whose types are the stored type and the type to compute in.
template <class Work>
void with_types(DType dtype, const Work& work) {
  switch (dtype) {
    case DType::fp32:
      return work(float{}, float{});
    case DType::bf16:
      return work(BFloat16{}, float{});
    case DType::fp16:
      return work(Float16{}, float{});
    case DType::fp64:
      return work(double{}, double{});
    case DType::uint8:
      return work(uint8_t{}, int32_t{});
    case DType::int8:
      return work(int8_t{}, int32_t{});
    case DType::int16:
      return work(int16_t{}, int32_t{});
    case DType::int32:
      return work(int32_t{}, int32_t{});
    case DType::int64:
      return work(int64_t{}, int64_t{});
  }
}

}  // namespace ringtrain
