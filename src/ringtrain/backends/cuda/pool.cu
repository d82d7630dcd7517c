// Max and average pooling, with windows that may overlap.
//
// In the forward kernel a thread takes one chunk of the channels of one output pixel, and walks its
// window. In the backward kernel it takes one chunk of one input pixel, and gathers from each
// window that holds the pixel, so it needs no atomics. It finds each window's maximum again. We do
// not use cuDNN, which does not document where the gradient goes when maxima tie, and in bf16 they
// often do.

#include "ringtrain/backends/cuda/chunks.cuh"
#include "ringtrain/backends/cuda/cuda_backend.h"

namespace ringtrain::cuda {
namespace {

// A range of rows or of columns of an image.
struct Range {
  int begin;
  int end;
};

// How windows slide along one axis.
struct Axis {
  int size;
  int places;  ///< Of the output
  int window;
  int stride;
  int padding;

  // The pixels of the window at that place.
  __device__ Range pixels_of(int place) const {
    const int first = place * stride - padding;
    return {first < 0 ? 0 : first, smaller(first + window, size)};
  }
  // The places whose windows hold that pixel.
  __device__ Range places_with(int pixel) const {
    const int before = pixel + padding - window;
    return {before < 0 ? 0 : before / stride + 1, smaller((pixel + padding) / stride + 1, places)};
  }
};

struct Windows {
  explicit Windows(const Pool& op)
      : down(axis_of(op, 1, op.window_height)),
        across(axis_of(op, 2, op.window_width)),
        channels(as_int(op.input.shape()[3])),
        takes_max(op.kind == Pool::Kind::max),
        share(1 / static_cast<float>(op.window_height * op.window_width)) {}

  static Axis axis_of(const Pool& op, size_t axis, int64_t window) {
    return {as_int(op.input.shape()[axis]), as_int(op.output_shape()[axis]), as_int(window),
            as_int(op.stride), as_int(op.padding)};
  }

  // Calls body(pixel, its channels) for each pixel of a window, in row-major order.
  template <class T, int size, class Body>
  __device__ void for_each_pixel(const T* image, int y, int x, const Chunk<size>& chunk,
                                 Body body) const {
    const Range rows = down.pixels_of(y);
    const Range columns = across.pixels_of(x);
#pragma unroll 1
    for (int row = rows.begin; row < rows.end; ++row) {
#pragma unroll 1
      for (int column = columns.begin; column < columns.end; ++column) {
        const int pixel = row * across.size + column;
        body(pixel, chunk.load(image + int64_t{pixel} * channels));
      }
    }
  }

  // Finds the first maximum of each channel. A NaN wins.
  template <class T, int size>
  __device__ void find_maxima(const T* image, int y, int x, const Chunk<size>& chunk, float* maxima,
                              int* argmax) const {
    bool first = true;
    for_each_pixel(image, y, x, chunk, [&](int pixel, const Pack<T, size>& values) {
#pragma unroll
      for (int i = 0; i < size; ++i) {
        if (!first && (values[i] <= maxima[i] || std::isnan(maxima[i]))) continue;
        maxima[i] = values[i];
        argmax[i] = pixel;
      }
      first = false;
    });
  }

  Axis down;
  Axis across;
  int channels;
  bool takes_max;
  float share;  ///< Of one pixel in a mean
};

// The calling thread's pixel, in images of that size.
struct Place {
  __device__ Place(int64_t index, int height, int width)
      : x(static_cast<int>(index % width)),
        y(static_cast<int>(index / width % height)),
        image(index / width / height) {}

  int x;
  int y;
  int64_t image;
};

template <class T>
RINGTRAIN_KERNEL pool_windows(const T* input, T* output, Windows windows, ChunkGrid grid,
                              Access access) {
  constexpr int size = chunk_size<T>;
  if (grid.row() >= grid.rows) return;
  const Chunk<size> chunk = grid.chunk<size>(access);
  const Place at(grid.row(), windows.down.places, windows.across.places);
  const T* image = input + at.image * windows.down.size * windows.across.size * windows.channels;
  float values[size] = {};
  if (windows.takes_max) {
    int argmax[size] = {};
    windows.find_maxima(image, at.y, at.x, chunk, values, argmax);
  } else {
    windows.for_each_pixel(image, at.y, at.x, chunk, [&](int, const Pack<T, size>& pixel) {
#pragma unroll
      for (int i = 0; i < size; ++i) values[i] += pixel[i] * windows.share;
    });
  }
  chunk.store(output + grid.row() * windows.channels, values);
}

template <class T>
RINGTRAIN_LARGE_KERNEL gather_from_windows(const T* input, const T* output_gradient,
                                           T* input_gradient, bool add, Windows windows,
                                           ChunkGrid grid, Access access) {
  constexpr int size = chunk_size<T>;
  if (grid.row() >= grid.rows) return;
  const Chunk<size> chunk = grid.chunk<size>(access);
  const Place at(grid.row(), windows.down.size, windows.across.size);
  const T* image = input + at.image * windows.down.size * windows.across.size * windows.channels;
  const int pixel = at.y * windows.across.size + at.x;
  const Range rows = windows.down.places_with(at.y);
  const Range columns = windows.across.places_with(at.x);
  float sums[size] = {};
#pragma unroll 1
  for (int y = rows.begin; y < rows.end; ++y) {
#pragma unroll 1
    for (int x = columns.begin; x < columns.end; ++x) {
      const int64_t place = (at.image * windows.down.places + y) * windows.across.places + x;
      const auto given = chunk.load(output_gradient + place * windows.channels);
      float maxima[size] = {};
      int argmax[size] = {};
      if (windows.takes_max) windows.find_maxima(image, y, x, chunk, maxima, argmax);
#pragma unroll
      for (int i = 0; i < size; ++i) {
        if (!windows.takes_max) sums[i] += given[i] * windows.share;
        if (windows.takes_max && argmax[i] == pixel) sums[i] += given[i];
      }
    }
  }
  chunk.deliver(input_gradient + grid.row() * windows.channels, sums, add);
}

ChunkGrid pixels_of(const Shape& images, int size) {
  return {images[0] * images[1] * images[2], images[3], size};
}

void pool(CudaBackend& gpu, const Pool& op) {
  with_compute_type(op.input, [&]<class T>(T) {
    const ChunkGrid grid = pixels_of(op.output.shape(), chunk_size<T>);
    run(pool_windows<T>, grid.threads(), gpu.compute_stream(), elements_of<T>(op.input),
        elements_of<T>(op.output), Windows(op), grid, access_of(gpu));
  });
}

void pool_backward(CudaBackend& gpu, const PoolBackward& op) {
  const Tensor& input = op.forward.input;
  with_compute_type(input, [&]<class T>(T) {
    const ChunkGrid grid = pixels_of(input.shape(), chunk_size<T>);
    run(gather_from_windows<T>, grid.threads(), gpu.compute_stream(), elements_of<T>(input),
        elements_of<T>(op.output_gradient), elements_of<T>(op.input_gradient.tensor),
        op.input_gradient.add, Windows(op.forward), grid, access_of(gpu));
  });
}

}  // namespace

void add_pool_kernels(Kernels& kernels) { kernels.add(pool, pool_backward); }

}  // namespace ringtrain::cuda
