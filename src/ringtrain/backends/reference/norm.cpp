#include <cmath>

#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/layer.h"

namespace ringtrain::reference {
namespace {

// The indices of the elements that share row `set` of the moments.
std::vector<int64_t> members_of(const Norm& op, int64_t set) {
  const int64_t width = op.channels() / op.groups;
  const int64_t first = set / op.groups * op.input.columns() + set % op.groups * width;
  std::vector<int64_t> members(op.places() * width);
  for (int64_t at = 0; at < std::ssize(members); ++at) {
    members[at] = first + at / width * op.channels() + at % width;
  }
  return members;
}

void norm(const Norm& op) {
  Matrix values(op.input);
  const Matrix gain(op.gain);
  const Matrix bias(op.bias);
  Matrix moments(op.moments.shape());
  for (int64_t set = 0; set < op.moments.rows(); ++set) {
    const std::vector<int64_t> members = members_of(op, set);
    double mean = 0;
    for (const int64_t at : members) mean += op.centered ? values[at] / members.size() : 0;
    double variance = 0;
    for (const int64_t at : members) variance += std::pow(values[at] - mean, 2) / members.size();
    const double scale = 1 / std::sqrt(variance + op.epsilon);
    moments(set, 0) = mean;
    moments(set, 1) = scale;
    for (const int64_t at : members) {
      const int64_t channel = at % op.channels();
      values[at] = (values[at] - mean) * scale * gain[channel] + (op.bias ? bias[channel] : 0);
    }
  }
  moments.store({op.moments});
  values.store({op.output});
}

void norm_backward(const NormBackward& backward) {
  const Norm& op = backward.forward;
  const Matrix input(op.input);
  const Matrix gain(op.gain);
  const Matrix moments(op.moments);
  const Matrix given(backward.output_gradient);
  Matrix input_gradient(op.input.shape());
  Matrix gain_gradient(op.gain.shape());
  for (int64_t set = 0; set < op.moments.rows(); ++set) {
    const std::vector<int64_t> members = members_of(op, set);
    const auto normal = [&](int64_t at) { return (input[at] - moments(set, 0)) * moments(set, 1); };
    const auto direct = [&](int64_t at) { return given[at] * gain[at % op.channels()]; };
    double through_mean = 0;
    double through_variance = 0;
    for (const int64_t at : members) {
      if (op.centered) through_mean += direct(at) / members.size();
      through_variance += direct(at) * normal(at) / members.size();
      gain_gradient[at % op.channels()] += given[at] * normal(at);
    }
    for (const int64_t at : members) {
      input_gradient[at] =
          moments(set, 1) * (direct(at) - through_mean - normal(at) * through_variance);
    }
  }
  input_gradient.store(backward.input_gradient);
  gain_gradient.store(backward.gain_gradient);
  store_bias_gradient(given, backward.bias_gradient);
}

}  // namespace

void add_norm_kernels(Kernels& kernels) { kernels.add(norm, norm_backward); }

}  // namespace ringtrain::reference
