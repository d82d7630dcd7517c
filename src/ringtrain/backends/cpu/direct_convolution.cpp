#include "ringtrain/backends/cpu/direct_convolution.h"

#include <limits>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/vectors.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

constexpr float no_winner = 255;  // The ReLU let nothing through.
constexpr int64_t run_length = 64;
constexpr int windows_at_once = 4;
constexpr int taps_at_once = 9;

// Up to `run_length` windows of one image. Values and winners are [windows, filters].
struct Run {
  const float* image;
  std::span<const int64_t> windows;
  std::span<const int64_t> places;
  std::span<const int64_t> taps;
  int64_t filters;
  float* values;
  float* winners;
};

std::vector<int64_t> grid(int64_t lines, int64_t line_step, int64_t count, int64_t step) {
  std::vector<int64_t> offsets;
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t at = 0; at < count; ++at) offsets.push_back(line * line_step + at * step);
  }
  return offsets;
}

// The largest value so far in each of some windows, and the place that gave it.
template <int lanes>
struct Maxima {
  float values[windows_at_once * 2 * lanes];
  float places[windows_at_once * 2 * lanes];
};

// Two vectors of filters on `windows_at_once` windows from `first` on; past the end it repeats the
// last window.
template <int lanes>
void convolve_windows(const Run& run, const float* weights, const Maxima<lanes>& floor,
                      int64_t first, int64_t filter) {
  constexpr int width = 2 * lanes;
  const float* corners[windows_at_once];
  for (int window = 0; window < windows_at_once; ++window) {
    corners[window] =
        run.image + run.windows[std::min(first + window, std::ssize(run.windows) - 1)];
  }
  // They take turns, since GCC would update one in place with masked stores, which are slow on AMD.
  Maxima<lanes> maxima[2];
  const Maxima<lanes>* before = &floor;
  for (int place = 0; place < std::ssize(run.places); ++place) {
    Vector<lanes> sums[windows_at_once][2];
    const float* weight = weights + filter;
#pragma GCC unroll 8
    for (int at = 0; at < 2 * windows_at_once; ++at) {
      load(weight + at % 2 * lanes, sums[at / 2][at % 2]);
    }
    for (const int64_t tap : run.taps) {
      weight += run.filters;
#pragma GCC unroll 8
      for (int at = 0; at < 2 * windows_at_once; ++at) {
        Vector<lanes> factors;
        load(weight + at % 2 * lanes, factors);
        sums[at / 2][at % 2] += corners[at / 2][run.places[place] + tap] * factors;
      }
    }
    Maxima<lanes>& after = maxima[place % 2];
#pragma GCC unroll 8
    for (int at = 0; at < 2 * windows_at_once; ++at) {
      float found[lanes];
      save(sums[at / 2][at % 2], found);
#pragma omp simd simdlen(lanes)
      for (int lane = 0; lane < lanes; ++lane) {
        const float old = before->values[at * lanes + lane];
        const float old_place = before->places[at * lanes + lane];
        const bool loses = found[lane] <= old;  // A NaN must not.
        after.values[at * lanes + lane] = loses ? old : found[lane];
        after.places[at * lanes + lane] = loses ? old_place : static_cast<float>(place);
      }
    }
    before = &after;
  }
  const int64_t count = std::min<int64_t>(windows_at_once, std::ssize(run.windows) - first);
  for (int64_t window = 0; window < count; ++window) {
#pragma GCC unroll 2
    for (int at = 0; at < width; at += lanes) {
      const int64_t offset = (first + window) * run.filters + filter + at;
      Vector<lanes> vector;
      load(before->values + window * width + at, vector);
      save(vector, run.values + offset);
      load(before->places + window * width + at, vector);
      save(vector, run.winners + offset);
    }
  }
}

// Adds the run's gradient to that of `taps_at_once` taps from `first` on; past the end it repeats
// the last tap.
template <int lanes, int vectors>
void collect_taps(const Run& run, int64_t first, int64_t filter, float* gradient) {
  const float* pixels[taps_at_once];
  Vector<lanes> sums[taps_at_once][vectors];
#pragma GCC unroll 9
  for (int tap = 0; tap < taps_at_once; ++tap) {
    pixels[tap] = run.image + run.taps[std::min(first + tap, std::ssize(run.taps) - 1)];
#pragma GCC unroll 2
    for (int at = 0; at < vectors; ++at) {
      load(gradient + (first + tap) * run.filters + filter + at * lanes, sums[tap][at]);
    }
  }
  const float* given = run.values + filter;
  const float* winners = run.winners + filter;
  for (const int64_t window : run.windows) {
    float place = 0;
    for (const int64_t offset : run.places) {
      float routed[vectors * lanes];
#pragma omp simd simdlen(lanes)
      for (int at = 0; at < vectors * lanes; ++at) {
        const float offered = given[at];
        routed[at] = winners[at] == place ? offered : 0;
      }
#pragma GCC unroll 18
      for (int at = 0; at < taps_at_once * vectors; ++at) {
        Vector<lanes> factors;
        load(routed + at % vectors * lanes, factors);
        sums[at / vectors][at % vectors] += pixels[at / vectors][window + offset] * factors;
      }
      place += 1;
    }
    given += run.filters;
    winners += run.filters;
  }
#pragma GCC unroll 18
  for (int at = 0; at < taps_at_once * vectors; ++at) {
    save(sums[at / vectors][at % vectors],
         gradient + (first + at / vectors) * run.filters + filter + at % vectors * lanes);
  }
}

void convolve(VectorLevel level, const Run& given, const float* weights, float floor) {
  run_vectorised(level, [&](auto lanes) {
    const Run run = given;
    Maxima<lanes> start;
    std::ranges::fill(start.values, floor);
    std::ranges::fill(start.places, no_winner);
    for (int64_t filter = 0; filter < run.filters; filter += 2 * lanes) {
      for (int64_t first = 0; first < std::ssize(run.windows); first += windows_at_once) {
        convolve_windows<lanes>(run, weights, start, first, filter);
      }
    }
  });
}

// `gradient` is laid out as the transposed filters are.
void collect(VectorLevel level, const Run& given, float* gradient) {
  run_vectorised(level, [&](auto lanes) {
    const Run run = given;
    constexpr int vectors = lanes == 16 ? 2 : 1;
    for (int64_t filter = 0; filter < run.filters; filter += vectors * lanes) {
      for (int64_t first = 0; first < std::ssize(run.taps); first += taps_at_once) {
        collect_taps<lanes, vectors>(run, first, filter, gradient + run.filters);
      }
      float bias[vectors * lanes] = {};
      for (int64_t at = filter; at < std::ssize(run.windows) * run.filters; at += run.filters) {
#pragma omp simd simdlen(decltype(lanes)::value)
        for (int lane = 0; lane < vectors * lanes; ++lane) {
          const float offered = run.values[at + lane];
          bias[lane] += run.winners[at + lane] == no_winner ? 0 : offered;
        }
      }
      add_scaled(1, bias, vectors * lanes, gradient + filter);
    }
  });
}

}  // namespace

struct DirectConvolution::Scratch {
  float* sums;
  float* values;
  float* winners;
  float* image;
};

bool DirectConvolution::suits(const PooledConvolution& op) {
  return op.convolution.input.shape()[3] <= 4 && op.window * op.window <= no_winner;
}

DirectConvolution::DirectConvolution(const Resources& resources, const PooledConvolution& op)
    : resources_(resources),
      op_(op),
      layer_(op.convolution),
      filters_(layer_.weight.rows()),
      padded_filters_(round_up(filters_, 2 * lanes_of(resources.vectors))) {
  const Shape& input = layer_.input.shape();
  const Shape output = layer_.output_shape();
  padded_line_ = (input[2] + 2 * layer_.padding) * input[3];
  padded_image_ = (input[1] + 2 * layer_.padding) * padded_line_;
  const int64_t down = layer_.stride * padded_line_;
  const int64_t across = layer_.stride * input[3];
  const int64_t side = op.window;
  windows_ = grid(output[1] / side, side * down, output[2] / side, side * across);
  places_ = grid(side, down, side, across);
  taps_ = grid(layer_.weight.shape()[1], padded_line_, layer_.weight.shape()[2] * input[3], 1);
}

void DirectConvolution::forward() const {
  const Tensor weights = transposed_filters();
  const int64_t windows = std::ssize(windows_);
  const Tensor& winners = op_.argmax;
  const float floor =
      layer_.activation == Activation::relu ? 0 : -std::numeric_limits<float>::infinity();
  const Floats output(op_.output);
  Team(resources_, loop(0)).run([&](const Part& part) {
    const Scratch scratch = divide(part, 0);
    for (int64_t image = part.begin; image < part.end; ++image) {
      const float* pixels = read_image(image, scratch.image);
      for (int64_t start = 0; start < windows; start += run_length) {
        const int64_t count = std::min(run_length, windows - start);
        const int64_t first = image * windows + start;
        const bool dense = filters_ == padded_filters_;
        float* values = dense ? output.draft(first * filters_, scratch.values) : scratch.values;
        convolve(resources_.vectors,
                 {pixels, std::span(windows_).subspan(start, count), places_, taps_,
                  padded_filters_, values, scratch.winners},
                 weights.data<float>(), floor);
        if (dense) output.commit(first * filters_, count * filters_, values);
        for (int64_t row = 0; !dense && row < count; ++row) {
          output.copy_in((first + row) * filters_, filters_, values + row * padded_filters_);
        }
        if (!winners) continue;
        cast(scratch.winners, count * padded_filters_,
             winners.data<uint8_t>() + first * padded_filters_);
      }
    }
  });
}

void DirectConvolution::backward(const LayerGradients& gradients) const {
  const int64_t sums = (1 + round_up(std::ssize(taps_), taps_at_once)) * padded_filters_;
  const int64_t windows = std::ssize(windows_);
  const Floats given(gradients.output);
  const Team team(resources_, loop(sums));
  team.run([&](const Part& part) {
    const Scratch scratch = divide(part, sums);
    // The padding of the filters too, which nothing else writes.
    std::fill(scratch.sums, scratch.image, 0.0F);
    for (int64_t image = part.begin; image < part.end; ++image) {
      const float* pixels = read_image(image, scratch.image);
      for (int64_t start = 0; start < windows; start += run_length) {
        const int64_t count = std::min(run_length, windows - start);
        const int64_t first = image * windows + start;
        const bool dense = filters_ == padded_filters_;
        float* values = scratch.values;
        if (dense) values = given.read(first * filters_, count * filters_, values);
        for (int64_t row = 0; !dense && row < count; ++row) {
          given.copy_out((first + row) * filters_, filters_, values + row * padded_filters_);
        }
        find_winners(op_.argmax, first, count, scratch.winners);
        collect(resources_.vectors,
                {pixels, std::span(windows_).subspan(start, count), places_, taps_, padded_filters_,
                 values, scratch.winners},
                scratch.sums);
      }
    }
  });
  store_gradients(team.add_up(sums), gradients);
}

Loop DirectConvolution::loop(int64_t sums) const {
  return {.items = layer_.input.rows(),
          .elements_per_item = std::ssize(windows_) * std::ssize(places_) * filters_,
          .scratch = sums + 2 * run_length * padded_filters_ + padded_image_};
}

DirectConvolution::Scratch DirectConvolution::divide(const Part& part, int64_t sums) const {
  float* values = part.scratch + sums;
  const int64_t run = run_length * padded_filters_;
  return {part.scratch, values, values + run, values + 2 * run};
}

// [1 + taps, padded filters]: the bias comes first.
Tensor DirectConvolution::transposed_filters() const {
  Backend& backend = resources_.memory;
  const int64_t taps = std::ssize(taps_);
  const Tensor weight = backend.allocate(DType::fp32, layer_.weight.shape());
  backend.convert(layer_.weight, 1, {weight});
  Tensor filters = backend.allocate(DType::fp32, {1 + taps, padded_filters_});
  backend.fill_zero(filters);
  if (layer_.bias) backend.copy(layer_.bias, filters.slice(0, {filters_}), Stream::compute);
  transpose<4>(weight.data<float>(), taps, filters_, taps, filters.data<float>() + padded_filters_,
               padded_filters_);
  return filters;
}

const float* DirectConvolution::read_image(int64_t image, float* buffer) const {
  const Floats input(layer_.input);
  const int64_t offset = image * layer_.input.columns();
  if (layer_.padding == 0) return input.read(offset, padded_image_, buffer);
  const Shape& shape = layer_.input.shape();
  const int64_t line = shape[2] * shape[3];
  std::fill_n(buffer, padded_image_, 0.0F);
  float* inside = buffer + layer_.padding * (padded_line_ + shape[3]);
  for (int64_t y = 0; y < shape[1]; ++y) {
    input.copy_out(offset + y * line, line, inside + y * padded_line_);
  }
  return buffer;
}

void DirectConvolution::find_winners(const Tensor& winners, int64_t first, int64_t count,
                                     float* to) const {
  if (winners) {
    return cast(winners.data<uint8_t>() + first * padded_filters_, count * padded_filters_, to);
  }
  // A lone place wins unless the ReLU stopped it; `to` starts as zeros.
  if (layer_.activation != Activation::relu) return;
  const Floats output(op_.output);
  for (int64_t row = first; row < first + count; ++row, to += padded_filters_) {
    const float* values = output.read(row * filters_, filters_, to);
    for (int64_t at = 0; at < filters_; ++at) to[at] = values[at] > 0 ? 0 : no_winner;
  }
}

void DirectConvolution::store_gradients(const float* sums, const LayerGradients& gradients) const {
  const int64_t taps = std::ssize(taps_);
  const Tensor weight = resources_.memory.allocate(DType::fp32, layer_.weight.shape());
  transpose<4>(sums + padded_filters_, padded_filters_, taps, filters_, weight.data<float>(), taps);
  store(weight.data<float>(), gradients.weight);
  store(sums, gradients.bias);
}

}  // namespace ringtrain::cpu
