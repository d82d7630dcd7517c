#pragma once

#include <algorithm>
#include <cstdint>

#include "ringtrain/backends/cpu/exponential.h"
#include "ringtrain/device/dropout_mask.h"
#include "ringtrain/device/operands.h"

/// What the kernels are built from. It is all inline, so that it takes on its caller's vector
/// level.
namespace ringtrain::cpu {

template <class From, class To>
void cast(const From* __restrict from, int64_t count, To* __restrict to) {
  for (int64_t at = 0; at < count; ++at) to[at] = To(static_cast<float>(from[at]));
}

/// For a few vectors a loop is faster than a call to memcpy.
inline void copy_floats(const float* from, int64_t count, float* to) {
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) to[at] = from[at];
}

/// Lets one fp32 kernel serve tensors of either compute type, a cache-sized piece at a time. A
/// piece of an fp32 tensor is used where it lies; a bf16 one passes through the caller's buffer.
class Floats {
 public:
  explicit Floats(const Tensor& tensor)
      : wide_(tensor.dtype() == DType::bf16 ? nullptr : tensor.data<float>()),
        narrow_(tensor.dtype() == DType::bf16 ? tensor.data<BFloat16>() : nullptr) {}

  /// Where to compute a piece that commit() will be given.
  float* draft(int64_t offset, float* buffer) const {
    return narrow_ != nullptr ? buffer : wide_ + offset;
  }
  /// The same, holding the piece's values.
  float* read(int64_t offset, int64_t count, float* buffer) const {
    if (narrow_ != nullptr) cast(narrow_ + offset, count, buffer);
    return draft(offset, buffer);
  }
  /// The same for a Destination, holding what is to be added to: its values, or zeros.
  float* resume(int64_t offset, int64_t count, float* buffer, bool add) const {
    if (add) return read(offset, count, buffer);
    std::fill_n(draft(offset, buffer), count, 0.0F);
    return draft(offset, buffer);
  }
  void commit(int64_t offset, int64_t count, const float* piece) const {
    if (narrow_ != nullptr) cast(piece, count, narrow_ + offset);
  }

  /// These two copy whatever the type is.
  void copy_out(int64_t offset, int64_t count, float* to) const {
    if (narrow_ == nullptr) return copy_floats(wide_ + offset, count, to);
    cast(narrow_ + offset, count, to);
  }
  void copy_in(int64_t offset, int64_t count, const float* from) const {
    if (narrow_ == nullptr) return copy_floats(from, count, wide_ + offset);
    cast(from, count, narrow_ + offset);
  }

  /// What a Destination does: it overwrites the piece, or adds to it.
  void deliver(int64_t offset, int64_t count, const float* from, bool add) const {
    if (!add) return copy_in(offset, count, from);
    if (narrow_ == nullptr) return add_to(from, count, wide_ + offset);
    add_to(from, count, narrow_ + offset);
  }

 private:
  template <class To>
  static void add_to(const float* __restrict from, int64_t count, To* __restrict to) {
    for (int64_t at = 0; at < count; ++at) to[at] = To(static_cast<float>(to[at]) + from[at]);
  }

  float* wide_;
  BFloat16* narrow_;
};

/// Calls visit(offset, count) on pieces of [begin, end) that fit in the first-level cache.
constexpr int64_t piece_size = 1024;
template <class Visit>
void for_each_piece(int64_t begin, int64_t end, const Visit& visit) {
  for (int64_t offset = begin; offset < end; offset += piece_size) {
    visit(offset, std::min(piece_size, end - offset));
  }
}

/// A Dropout without its tensor, cheap enough to ask for each row.
class Masks {
 public:
  explicit Masks(const Dropout& dropout)
      : rate_(dropout.rate), site_(dropout.site), keys_(dropout.row_keys.data<int64_t>()) {}

  /// Multiplies `count` values of a row, whose features start at `first_feature`, by their mask.
  void apply(int64_t row, int64_t count, float* values, int64_t first_feature = 0) const {
    if (rate_ == 0) return;
    const RowMask mask(rate_, site_, keys_, row);
    // A 32-bit counter keeps the whole loop in 32-bit lanes.
    const auto first = static_cast<uint32_t>(first_feature);
#pragma omp simd
    for (int32_t at = 0; at < static_cast<int32_t>(count); ++at) values[at] *= mask(first + at);
  }

 private:
  float rate_;
  uint32_t site_;
  const int64_t* keys_;
};

/// Folds term(0) to term(count - 1) with `combine`, in sixteen interleaved runs that then meet in a
/// tree. OpenMP's own reductions end in a chain of scalar steps that outlasts a short row.
template <class Term, class Combine>
float reduce_over(int64_t count, float neutral, const Term& term, const Combine& combine) {
  constexpr int runs = 16;
  float partial[runs];
  std::fill_n(partial, runs, neutral);
  int64_t first = 0;
  for (; first + runs <= count; first += runs) {
#pragma omp simd
    for (int run = 0; run < runs; ++run) partial[run] = combine(partial[run], term(first + run));
  }
#pragma GCC unroll 4
  for (int half = runs / 2; half > 0; half /= 2) {
#pragma omp simd
    for (int run = 0; run < half; ++run) partial[run] = combine(partial[run], partial[run + half]);
  }
  float result = partial[0];
  for (; first < count; ++first) result = combine(result, term(first));
  return result;
}

template <class Term>
float sum_over(int64_t count, const Term& term) {
  return reduce_over(count, 0, term, [](float one, float other) { return one + other; });
}

inline float maximum(const float* values, int64_t count) {
  return reduce_over(
      count, values[0], [=](int64_t at) { return values[at]; },
      [](float one, float other) { return one > other ? one : other; });
}

/// to = e^(values - largest); returns their sum.
inline float exponentiate(const float* values, float largest, int64_t count, float* to) {
  return sum_over(count,
                  [=](int64_t at) { return to[at] = exp_of_negative(values[at] - largest); });
}

inline void scale_by(float factor, int64_t count, float* values) {
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) values[at] *= factor;
}

/// to += factor * from
inline void add_scaled(float factor, const float* from, int64_t count, float* to) {
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) to[at] += factor * from[at];
}

/// The ReLU. A NaN stays a NaN.
inline void rectify(float* values, int64_t count) {
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) values[at] = values[at] < 0 ? 0 : values[at];
}

/// The ReLU's derivative: to = factor * gradient where the output is positive, and otherwise 0.
inline void gate(const float* gradient, const float* output, float factor, int64_t count,
                 float* to) {
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) {
    const float passed = factor * gradient[at];
    to[at] = output[at] > 0 ? passed : 0;
  }
}

}  // namespace ringtrain::cpu
