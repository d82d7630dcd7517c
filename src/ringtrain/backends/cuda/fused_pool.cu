// Max pooling, fused with the bias and ReLU of the convolution before it.
//
// The kernels see a matrix with a row for each square of each image and a column for each channel,
// and cut it into slabs (see column_sums.cuh). So a thread takes one chunk of channels, and visits
// every pixel of a square.
//
// The bias and the ReLU keep the order of a square's values, so the forward kernel applies them to
// the maximum alone. It saves the argmax, and the unpooled output need not be kept. The backward
// kernel writes every pixel, with zeros beside the maximum, so no memset comes before it. It also
// adds up the bias's gradient.

#include "ringtrain/backends/cuda/column_sums.cuh"
#include "ringtrain/backends/cuda/fused_pool.h"

namespace ringtrain::cuda {
namespace {

// The argmax of a square that passes no gradient, because the ReLU made it zero.
constexpr int no_argmax = 255;
static_assert(max_fused_window * max_fused_window <= no_argmax);

struct Square {
  int64_t corner;  ///< The offset of its first pixel in the unpooled tensor
  int64_t pooled;  ///< The offset of its pixel in the pooled tensor, if it is whole
  int height;
  int width;
  bool whole;
};

// The squares that cover the images. Those on a ragged edge are not whole, and have no output.
class Squares {
 public:
  Squares(const Shape& images, int64_t window)
      : height_(as_int(images[1])),
        width_(as_int(images[2])),
        channels_(as_int(images[3])),
        window_(as_int(window)),
        down_(as_int(divide_up(height_, window))),
        across_(as_int(divide_up(width_, window))),
        whole_down_(height_ / window_),
        whole_across_(width_ / window_),
        count_(as_int(images[0] * down_ * across_)) {}

  Slabs slabs(int thread_channels) const { return {count_, channels_, thread_channels}; }

  // The count fits in an int, so these are 32-bit divisions.
  __device__ Square operator[](int64_t index) const {
    const int x = static_cast<int>(index) % across_;
    const int line = static_cast<int>(index) / across_;
    const int y = line % down_;
    const int64_t image = line / down_;
    return {.corner = ((image * height_ + y * window_) * width_ + x * window_) * channels_,
            .pooled = ((image * whole_down_ + y) * whole_across_ + x) * channels_,
            .height = smaller(window_, height_ - y * window_),
            .width = smaller(window_, width_ - x * window_),
            .whole = y < whole_down_ && x < whole_across_};
  }

  // Calls body(position in the square, offset in the unpooled tensor), in row-major order.
  template <class Body>
  __device__ void for_each_pixel(const Square& square, Body body) const {
#pragma unroll 1
    for (int y = 0; y < square.height; ++y) {
#pragma unroll 1
      for (int x = 0; x < square.width; ++x) {
        body(y * window_ + x, square.corner + (int64_t{y} * width_ + x) * channels_);
      }
    }
  }

 private:
  int height_;
  int width_;
  int channels_;
  int window_;
  int down_;
  int across_;
  int whole_down_;
  int whole_across_;
  int count_;
};

// Finds the first maximum of each channel. A NaN wins, so that it is seen.
template <class T, int size>
__device__ void find_maxima(const T* unpooled, const Squares& squares, const Square& square,
                            const Chunk<size>& chunk, float* maxima, int* argmax) {
#pragma unroll
  for (int i = 0; i < size; ++i) {
    maxima[i] = -INFINITY;
    argmax[i] = 0;
  }
  squares.for_each_pixel(square, [&](int position, int64_t offset) {
    const auto values = chunk.load(unpooled + offset);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if (!(values[i] > maxima[i]) && !std::isnan(values[i])) continue;
      maxima[i] = values[i];
      argmax[i] = position;
    }
  });
}

template <class T>
RINGTRAIN_KERNEL pool_maxima(const T* unpooled, const float* bias, bool relu, T* output,
                             uint8_t* saved_argmax, Squares squares, Slabs slabs, Access access) {
  constexpr int size = chunk_size<T>;
  const Chunk<size> chunk = slabs.chunk<size>(access);
  if (!chunk.has(0)) return;
  const auto biases = chunk.load_if(bias != nullptr, bias);
  slabs.for_each_row([&](int64_t index) {
    const Square square = squares[index];
    if (!square.whole) return;
    float maxima[size];
    int argmax[size];
    find_maxima(unpooled, squares, square, chunk, maxima, argmax);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      maxima[i] = activate(maxima[i] + biases[i], relu);
      if (relu && !(maxima[i] > 0)) argmax[i] = no_argmax;
    }
    chunk.store(output + square.pooled, maxima);
    chunk.store(saved_argmax + square.pooled, argmax);
  });
}

// `partial_sums` is null without a bias.
template <class T>
RINGTRAIN_KERNEL route_to_maxima(const uint8_t* saved_argmax, const T* output_gradient,
                                 T* unpooled_gradient, float* partial_sums, Squares squares,
                                 Slabs slabs, Access access) {
  constexpr int size = chunk_size<T>;
  const Chunk<size> chunk = slabs.chunk<size>(access);
  float sums[size] = {};
  slabs.for_each_row([&](int64_t index) {
    const Square square = squares[index];
    Pack<T, size> given;
    int argmax[size] = {};
    if (square.whole) {
      given = chunk.load(output_gradient + square.pooled);
      const auto saved = chunk.load(saved_argmax + square.pooled);
#pragma unroll
      for (int i = 0; i < size; ++i) {
        argmax[i] = saved.element(i);
        if (argmax[i] != no_argmax) sums[i] += given[i];
      }
    }
    squares.for_each_pixel(square, [&](int position, int64_t offset) {
      float values[size];
#pragma unroll
      for (int i = 0; i < size; ++i) values[i] = argmax[i] == position ? given[i] : 0;
      chunk.store(unpooled_gradient + offset, values);
    });
  });
  if (partial_sums != nullptr) slabs.store_sums<size>(sums, partial_sums);
}

}  // namespace

void finish_and_pool(CudaBackend& backend, const PooledConvolution& op, const Tensor& unpooled) {
  const Squares squares(unpooled.shape(), op.window);
  with_compute_type(unpooled, [&]<class T>(T) {
    const Slabs slabs = squares.slabs(chunk_size<T>);
    run(pool_maxima<T>, slabs.threads(), backend.compute_stream(), elements_of<T>(unpooled),
        op.convolution.bias.data<float>(), op.convolution.activation == Activation::relu,
        elements_of<T>(op.output), op.argmax.data<uint8_t>(), squares, slabs, access_of(backend));
  });
}

void finish_and_pool_backward(CudaBackend& backend, const PooledConvolutionBackward& op,
                              const Tensor& unpooled_gradient) {
  const Squares squares(unpooled_gradient.shape(), op.forward.window);
  const Destination& bias_gradient = op.gradients.bias;
  with_compute_type(unpooled_gradient, [&]<class T>(T) {
    const Slabs slabs = squares.slabs(chunk_size<T>);
    const Tensor partial_sums =
        bias_gradient.tensor ? backend.allocate(DType::fp32, slabs.sums_shape()) : Tensor();
    run(route_to_maxima<T>, slabs.threads(), backend.compute_stream(),
        op.forward.argmax.data<uint8_t>(), elements_of<T>(op.gradients.output),
        elements_of<T>(unpooled_gradient), partial_sums.data<float>(), squares, slabs,
        access_of(backend));
    if (partial_sums) finish_column_sums(backend, partial_sums, bias_gradient);
  });
}

}  // namespace ringtrain::cuda
