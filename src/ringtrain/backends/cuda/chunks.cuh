#pragma once

#include <cstring>

#include "ringtrain/backends/cuda/kernels.cuh"
#include "ringtrain/device/backend.h"

/// Vectorized access to global memory.
///
/// A thread works on a chunk: a few adjacent elements of a row. It moves a chunk 16 bytes at a time
/// if the chunk is full and its address is aligned, and otherwise element by element. Only the
/// loads and stores differ, so alignment and FastPath::wide_access never change a result's bits.
namespace ringtrain::cuda {

/// How many elements fill 16 bytes. A kernel with two types takes the size of the narrower one.
template <class Element>
inline constexpr int chunk_size = 16 / sizeof(Element);

/// Whether a kernel may use vector loads and stores.
enum class Access : uint8_t { by_element, wide };

inline Access access_of(const Backend& backend) {
  return backend.info().uses(FastPath::wide_access) ? Access::wide : Access::by_element;
}

/// The bits of a chunk, in 32-bit registers. Elements are unpacked only where they are used, so a
/// thread can start several loads before it waits for the first.
template <class Element, int size>
struct Pack {
  static constexpr int per_word = 4 / sizeof(Element);
  static constexpr int word_count = size / per_word;
  using Bits = std::conditional_t<per_word == 1, uint32_t,
                                  std::conditional_t<per_word == 2, uint16_t, uint8_t>>;

  uint32_t words[word_count] = {};

  /// Rounds `size` values to the element type.
  template <class Value>
  __device__ static Pack of(const Value* values) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if constexpr (std::is_same_v<Element, __nv_bfloat16>) {
        // One instruction rounds two values.
        if (i % 2 == 1) continue;
        const __nv_bfloat162_raw pair = __floats2bfloat162_rn(values[i], values[i + 1]);
        pack.words[i / 2] = bit_copy<uint32_t>(pair);
      } else {
        pack.insert(i, static_cast<Element>(values[i]));
      }
    }
    return pack;
  }

  /// The element's bits must still be zero.
  __device__ void insert(int i, Element value) {
    words[i / per_word] |= uint32_t{bit_copy<Bits>(value)} << shift(i);
  }

  __device__ Element element(int i) const {
    return bit_copy<Element>(static_cast<Bits>(words[i / per_word] >> shift(i)));
  }

  __device__ float operator[](int i) const {
    if constexpr (std::is_same_v<Element, __nv_bfloat16>) {
      // A bf16 number is the upper half of an fp32 number.
      return bit_copy<float>(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xFFFF0000);
    } else {
      return widen(element(i));
    }
  }

 private:
  __device__ static int shift(int i) { return i % per_word * (32 / per_word); }

  template <class To, class From>
  __device__ static To bit_copy(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(static_cast<void*>(&to), &from, sizeof to);
    return to;
  }
};

/// What one instruction loads or stores: 1, 2 or 4 words.
template <int count>
struct __attribute__((aligned(4 * count), may_alias)) Vector {
  uint32_t words[count];
};

/// The `size` elements of a row from `first` on, or as many of them as lie before `end`.
template <int size, class Index = int>
class Chunk {
 public:
  __device__ Chunk(Access access, Index first, Index end)
      : first_(first),
        count_(static_cast<int>(smaller<Index>(end - first, size))),
        wide_(access == Access::wide && count_ == size) {}

  __device__ Index column(int i) const { return first_ + i; }
  __device__ bool has(int i) const { return i < count_; }

  /// Elements past the end are zero.
  template <class Element>
  __device__ Pack<Element, size> load(const Element* row) const {
    constexpr int step = vector_words<Element>;
    const Element* from = row + first_;
    Pack<Element, size> pack;
    if (is_wide(from)) {
#pragma unroll
      for (int word = 0; word < pack.word_count; word += step) {
        const Vector<step> vector = reinterpret_cast<const Vector<step>*>(from)[word / step];
#pragma unroll
        for (int i = 0; i < step; ++i) pack.words[word + i] = vector.words[i];
      }
    } else {
#pragma unroll
      for (int i = 0; i < size; ++i) {
        if (has(i)) pack.insert(i, from[i]);
      }
    }
    return pack;
  }

  /// All elements are zero unless `wanted`, and then `row` may be null.
  template <class Element>
  __device__ Pack<Element, size> load_if(bool wanted, const Element* row) const {
    return wanted ? load(row) : Pack<Element, size>{};
  }

  template <class Element>
  __device__ void store(Element* row, const Pack<Element, size>& pack) const {
    constexpr int step = vector_words<Element>;
    Element* to = row + first_;
    if (is_wide(to)) {
#pragma unroll
      for (int word = 0; word < pack.word_count; word += step) {
        Vector<step> vector;
#pragma unroll
        for (int i = 0; i < step; ++i) vector.words[i] = pack.words[word + i];
        reinterpret_cast<Vector<step>*>(to)[word / step] = vector;
      }
    } else {
#pragma unroll
      for (int i = 0; i < size; ++i) {
        if (has(i)) to[i] = pack.element(i);
      }
    }
  }

  template <class Element, class Value>
  __device__ void store(Element* row, const Value* values) const {
    store(row, Pack<Element, size>::of(values));
  }

  /// What a Destination does: it reads the old elements only if it adds to them.
  template <class Element>
  __device__ void deliver(Element* row, float* values, bool add) const {
    if (add) {
      const auto earlier = load(row);
#pragma unroll
      for (int i = 0; i < size; ++i) values[i] += earlier[i];
    }
    store(row, values);
  }

 private:
  template <class Element>
  static constexpr int vector_words = size * sizeof(Element) < 16 ? size * sizeof(Element) / 4 : 4;

  template <class Element>
  __device__ bool is_wide(const Element* address) const {
    return wide_ && reinterpret_cast<uintptr_t>(address) % (4 * vector_words<Element>) == 0;
  }

  Index first_;
  int count_;
  bool wide_;
};

/// Gives each thread one chunk of one row of a matrix.
struct ChunkGrid {
  ChunkGrid(int64_t matrix_rows, int64_t matrix_columns, int size)
      : rows(matrix_rows),
        columns(as_int(matrix_columns)),
        row_chunks(as_int(divide_up(matrix_columns, size))) {}

  Threads threads() const { return thread_per(rows * row_chunks); }

  /// The last block's spare threads get a row past the end.
  __device__ int64_t row() const { return thread_index() / row_chunks; }
  template <int size>
  __device__ Chunk<size> chunk(Access access) const {
    return {access, static_cast<int>(thread_index() - row() * row_chunks) * size, columns};
  }

  int64_t rows;
  int columns;
  int row_chunks;
};

}  // namespace ringtrain::cuda
