// Layer, RMS and group norm. A thread takes whole samples. It sums each channel over the places,
// with vectors along the channels, and only then adds up the channels of each group.

#include <cmath>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

// One sample, with a value for each channel of the statistics of that channel's group.
class Sample {
 public:
  /// How many floats of scratch it takes.
  static int64_t scratch(const Norm& op) { return 2 * op.channels(); }

  Sample(const Norm& op, float* buffer)
      : means(buffer),
        scales(buffer + op.channels()),
        places_(op.places()),
        channels_(op.channels()),
        width_(channels_ / op.groups) {}

  /// Calls body(index in the sample, channel) for each element.
  template <class Body>
  void for_each(const Body& body) const {
    for (int64_t first = 0; first < places_ * channels_; first += channels_) {
#pragma omp simd
      for (int64_t channel = 0; channel < channels_; ++channel) body(first + channel, channel);
    }
  }

  /// to[channel] = the sum over the places of term(index in the sample, channel)
  template <class Term>
  void sum_places(float* to, const Term& term) const {
    std::fill_n(to, channels_, 0.0F);
    for_each([&](int64_t at, int64_t channel) { to[channel] += term(at, channel); });
  }

  /// Replaces each channel's sum with finish(the mean over its group).
  template <class Finish>
  void average_groups(float* sums, const Finish& finish) const {
    for (float* group = sums; group < sums + channels_; group += width_) {
      const float total = sum_over(width_, [=](int64_t at) { return group[at]; });
      std::fill_n(group, width_, finish(total / static_cast<float>(places_ * width_)));
    }
  }

  void save(float* moments) const {
    for (int64_t channel = 0; channel < channels_; channel += width_) {
      *moments++ = means[channel];
      *moments++ = scales[channel];
    }
  }
  void restore(const float* moments) const {
    for (int64_t channel = 0; channel < channels_; channel += width_) {
      std::fill_n(means + channel, width_, *moments++);
      std::fill_n(scales + channel, width_, *moments++);
    }
  }

  float normal(float value, int64_t channel) const {
    return (value - means[channel]) * scales[channel];
  }

  float* means;
  float* scales;

 private:
  int64_t places_;
  int64_t channels_;
  int64_t width_;
};

void norm(CpuBackend& cpu, const Norm& op) {
  const Floats input(op.input);
  const Floats output(op.output);
  const int64_t size = op.input.columns();
  const Tensor biases = op.bias ? op.bias : cpu.allocate(DType::fp32, op.gain.shape());
  if (!op.bias) cpu.fill_zero(biases);
  const float* gain = op.gain.data<float>();
  const float* bias = biases.data<float>();
  Team(cpu.resources(), {op.input.rows(), size, size + Sample::scratch(op)})
      .run([&](const Part& part) {
        const Sample sample(op, part.scratch + size);
        for (int64_t row = part.begin; row < part.end; ++row) {
          const float* x = input.read(row * size, size, part.scratch);
          sample.sum_places(sample.means, [=](int64_t at, int64_t) { return x[at]; });
          sample.average_groups(sample.means, [&](float mean) { return op.centered ? mean : 0; });
          // A second pass, because the mean of squares minus the squared mean can cancel to
          // nothing.
          sample.sum_places(sample.scales, [=](int64_t at, int64_t channel) {
            return (x[at] - sample.means[channel]) * (x[at] - sample.means[channel]);
          });
          sample.average_groups(
              sample.scales, [&](float variance) { return 1 / std::sqrt(variance + op.epsilon); });
          sample.save(op.moments.data<float>() + 2 * row * op.groups);
          float* y = output.draft(row * size, part.scratch);
          sample.for_each([=](int64_t at, int64_t channel) {
            y[at] = sample.normal(x[at], channel) * gain[channel] + bias[channel];
          });
          output.commit(row * size, size, y);
        }
      });
}

// With d = output gradient * gain, and n the normalized input, the input's gradient is
//   scale * (d - mean(d) - n * mean(d * n)).
void norm_backward(CpuBackend& cpu, const NormBackward& backward) {
  const Norm& op = backward.forward;
  const Floats input(op.input);
  const Floats output_gradient(backward.output_gradient);
  const Floats result(backward.input_gradient.tensor);
  const int64_t size = op.input.columns();
  const int64_t channels = op.channels();
  const float* gain = op.gain.data<float>();
  // The scratch starts with the thread's sums for the gain and for the bias.
  const Team team(cpu.resources(),
                  {op.input.rows(), size, 4 * channels + 2 * size + Sample::scratch(op)});
  team.run([&](const Part& part) {
    float* through_variance = part.scratch + 2 * channels;
    float* through_mean = through_variance + channels;
    float* buffer = through_mean + channels;
    const Sample sample(op, buffer + 2 * size);
    std::fill_n(part.scratch, 2 * channels, 0.0F);
    for (int64_t row = part.begin; row < part.end; ++row) {
      const float* x = input.read(row * size, size, buffer);
      const float* given = output_gradient.read(row * size, size, buffer + size);
      sample.restore(op.moments.data<float>() + 2 * row * op.groups);
      sample.sum_places(through_variance, [=](int64_t at, int64_t channel) {
        return given[at] * sample.normal(x[at], channel);
      });
      sample.sum_places(through_mean, [=](int64_t at, int64_t) { return given[at]; });
      add_scaled(1, through_variance, 2 * channels, part.scratch);
      if (!backward.input_gradient.tensor) continue;

      for (int64_t channel = 0; channel < channels; ++channel) {
        through_variance[channel] *= gain[channel];
        through_mean[channel] *= gain[channel];
      }
      sample.average_groups(through_variance, [](float mean) { return mean; });
      sample.average_groups(through_mean, [&](float mean) { return op.centered ? mean : 0; });
      sample.for_each([=](int64_t at, int64_t channel) {
        buffer[at] =
            sample.scales[channel] * (given[at] * gain[channel] - through_mean[channel] -
                                      sample.normal(x[at], channel) * through_variance[channel]);
      });
      result.deliver(row * size, size, buffer, backward.input_gradient.add);
    }
  });
  const float* sums = team.add_up(2 * channels);
  store(sums, backward.gain_gradient);
  store(sums + channels, backward.bias_gradient);
}

}  // namespace

void add_norm_kernels(Kernels& kernels) { kernels.add(norm, norm_backward); }

}  // namespace ringtrain::cpu
