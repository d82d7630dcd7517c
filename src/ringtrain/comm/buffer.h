#pragma once

#include <ranges>
#include <span>
#include <vector>

#include "ringtrain/device/tensor.h"

namespace ringtrain {

template <class Element>
concept Storable = std::is_same_v<Element, float> || std::is_same_v<Element, double> ||
                   std::is_same_v<Element, BFloat16> || std::is_same_v<Element, int32_t> ||
                   std::is_same_v<Element, int64_t> || std::is_same_v<Element, uint8_t>;

/// A view of a program's own array. A collective reads a `ConstBuffer`, and may write a `Buffer`.
template <bool writable>
class BasicBuffer {
  template <class Element>
  static constexpr bool accepts =
      Storable<std::remove_const_t<Element>> && !(writable && std::is_const_v<Element>);

 public:
  template <class Element>
    requires accepts<Element>
  BasicBuffer(Element* data, int64_t count)
      : values_(Tensor::borrow(data, dtype_of<Element>(), {count})) {}

  /// A vector, an array or a span, in host memory.
  template <std::ranges::contiguous_range Range>
    requires accepts<std::remove_reference_t<std::ranges::range_reference_t<Range>>> &&
             (std::ranges::borrowed_range<Range> || !writable)
  BasicBuffer(Range&& range) : BasicBuffer(std::ranges::data(range), std::ranges::ssize(range)) {}

  /// A tensor in host memory.
  BasicBuffer(const Tensor& values) : values_(values.reshaped({values.elements()})) {}

  template <bool other>
    requires(other && !writable)
  BasicBuffer(const BasicBuffer<other>& buffer)
      : values_(buffer.values_), on_gpu_(buffer.on_gpu_), stream_(buffer.stream_) {}

  /// An array on the thread's current GPU. The collective starts after the work that is queued on
  /// `stream`, which is a cudaStream_t.
  template <class Element>
  static BasicBuffer on_gpu(Element* data, int64_t count, void* stream = nullptr) {
    BasicBuffer buffer(data, count);
    buffer.on_gpu_ = true;
    buffer.stream_ = stream;
    return buffer;
  }

  const Tensor& tensor() const { return values_; }
  bool is_on_gpu() const { return on_gpu_; }
  void* stream() const { return stream_; }

 private:
  friend class BasicBuffer<!writable>;

  Tensor values_;
  bool on_gpu_ = false;
  void* stream_ = nullptr;
};

using Buffer = BasicBuffer<true>;
using ConstBuffer = BasicBuffer<false>;

/// One block from each rank, concatenated. They are in host memory or on the GPU, like the input.
struct Blocks {
  Tensor values;
  std::vector<int64_t> offsets;  ///< Rank r's block runs from offsets[r] to offsets[r + 1]

  template <class Element>
  std::span<Element> all() const {
    return {values.data<Element>(), static_cast<size_t>(values.elements())};
  }
  template <class Element>
  std::span<Element> from(int rank) const {
    return all<Element>().subspan(offsets.at(rank), offsets.at(rank + 1) - offsets[rank]);
  }
};

/// A contiguous range of a buffer's elements.
struct Portion {
  int64_t offset = 0;
  int64_t count = 0;
};

}  // namespace ringtrain
