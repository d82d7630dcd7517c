// Max and average pooling. A thread takes whole images, and vectors run along the channels.

#include <cmath>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

// The part of one window that lies inside its image.
struct Window {
  int64_t corner;  ///< The offset of its first pixel in the image
  int64_t height;
  int64_t width;
  int64_t line;
  int64_t channels;

  // Calls body(position in the window, offset in the image), in row-major order.
  template <class Body>
  void for_each_pixel(const Body& body) const {
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x) {
        body(static_cast<float>(y * width + x), corner + y * line + x * channels);
      }
    }
  }
};

// Calls body(offset in the pooled image, window).
template <class Body>
void for_each_window(const Pool& op, const Body& body) {
  const Shape& input = op.input.shape();
  const Shape output = op.output_shape();
  for (int64_t y = 0; y < output[1]; ++y) {
    const int64_t top = std::max<int64_t>(y * op.stride - op.padding, 0);
    const int64_t bottom = std::min(y * op.stride - op.padding + op.window_height, input[1]);
    for (int64_t x = 0; x < output[2]; ++x) {
      const int64_t left = std::max<int64_t>(x * op.stride - op.padding, 0);
      const int64_t right = std::min(x * op.stride - op.padding + op.window_width, input[2]);
      body((y * output[2] + x) * input[3], Window{(top * input[2] + left) * input[3], bottom - top,
                                                  right - left, input[2] * input[3], input[3]});
    }
  }
}

// The positions are floats, so that they fill vectors as the values do.
void find_maxima(const float* image, const Window& window, float* maxima, float* argmax) {
  const int64_t channels = window.channels;
  copy_floats(image + window.corner, channels, maxima);
  std::fill_n(argmax, channels, 0.0F);
  window.for_each_pixel([=](float position, int64_t offset) {
    if (position == 0) return;
#pragma omp simd
    for (int64_t at = 0; at < channels; ++at) {
      const float value = image[offset + at];
      const float best = maxima[at];
      const float earlier = argmax[at];
      const bool wins = value <= best ? false : !std::isnan(best);
      maxima[at] = wins ? value : best;
      argmax[at] = wins ? position : earlier;
    }
  });
}

float share_of_pixel(const Pool& op) {
  return 1 / static_cast<float>(op.window_height * op.window_width);
}

void pool(CpuBackend& cpu, const Pool& op) {
  const Floats input(op.input);
  const Floats output(op.output);
  const int64_t size = op.input.columns();
  const int64_t pooled_size = op.output.columns();
  const int64_t channels = op.input.shape()[3];
  Team(cpu.resources(), {op.input.rows(), size, size + pooled_size + channels})
      .run([&](const Part& part) {
        for (int64_t image = part.begin; image < part.end; ++image) {
          const float* pixels = input.read(image * size, size, part.scratch);
          float* pooled = output.draft(image * pooled_size, part.scratch + size);
          for_each_window(op, [&](int64_t to, const Window& window) {
            if (op.kind == Pool::Kind::max) {
              return find_maxima(pixels, window, pooled + to, part.scratch + size + pooled_size);
            }
            std::fill_n(pooled + to, channels, 0.0F);
            window.for_each_pixel(
                [&](float, int64_t from) { add_scaled(1, pixels + from, channels, pooled + to); });
            scale_by(share_of_pixel(op), channels, pooled + to);
          });
          output.commit(image * pooled_size, pooled_size, pooled);
        }
      });
}

// Adds a window's gradient to its maxima. `buffer` has room for two pixels.
void route_to_maxima(const float* image, const Window& window, const float* given, float* gradient,
                     float* buffer) {
  const int64_t channels = window.channels;
  find_maxima(image, window, buffer + channels, buffer);
  window.for_each_pixel([=](float position, int64_t offset) {
#pragma omp simd
    for (int64_t at = 0; at < channels; ++at) {
      const float offered = given[at];
      gradient[offset + at] += buffer[at] == position ? offered : 0;
    }
  });
}

void pool_backward(CpuBackend& cpu, const PoolBackward& backward) {
  const Pool& op = backward.forward;
  const Floats input(op.input);
  const Floats output_gradient(backward.output_gradient);
  const Floats result(backward.input_gradient.tensor);
  const int64_t size = op.input.columns();
  const int64_t pooled_size = backward.output_gradient.columns();
  const int64_t channels = op.input.shape()[3];
  Team(cpu.resources(), {op.input.rows(), size, 2 * size + pooled_size + 2 * channels})
      .run([&](const Part& part) {
        float* buffer = part.scratch + 2 * size;
        for (int64_t image = part.begin; image < part.end; ++image) {
          const float* pixels = input.read(image * size, size, part.scratch + size);
          const float* given = output_gradient.read(image * pooled_size, pooled_size, buffer);
          float* gradient =
              result.resume(image * size, size, part.scratch, backward.input_gradient.add);
          for_each_window(op, [&](int64_t from, const Window& window) {
            if (op.kind == Pool::Kind::max) {
              return route_to_maxima(pixels, window, given + from, gradient, buffer + pooled_size);
            }
            window.for_each_pixel([&](float, int64_t to) {
              add_scaled(share_of_pixel(op), given + from, channels, gradient + to);
            });
          });
          result.commit(image * size, size, gradient);
        }
      });
}

}  // namespace

void add_pool_kernels(Kernels& kernels) { kernels.add(pool, pool_backward); }

}  // namespace ringtrain::cpu
