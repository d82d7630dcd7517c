#include <cmath>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

struct Moments {
  float mean;
  float scale;
};

// Two passes over a row that is in cache, because one would cancel when the mean is large.
Moments moments_of(const float* sum, int64_t width, float epsilon, bool centered) {
  const float mean = centered ? sum_over(width, [=](int64_t at) { return sum[at]; }) / width : 0;
  const float squares =
      sum_over(width, [=](int64_t at) { return (sum[at] - mean) * (sum[at] - mean); });
  return {mean, 1 / std::sqrt(squares / width + epsilon)};
}

void add_rows(const float* first, const float* second, int64_t width, float* to) {
#pragma omp simd
  for (int64_t at = 0; at < width; ++at) to[at] = first[at] + second[at];
}

void normalize(const float* sum, Moments moments, const float* gain, const float* bias,
               int64_t width, float* output) {
  if (bias == nullptr) {
#pragma omp simd
    for (int64_t at = 0; at < width; ++at) {
      output[at] = (sum[at] - moments.mean) * moments.scale * gain[at];
    }
    return;
  }
#pragma omp simd
  for (int64_t at = 0; at < width; ++at) {
    output[at] = (sum[at] - moments.mean) * moments.scale * gain[at] + bias[at];
  }
}

// Adds to `parameters`, which holds the gain's gradient and then the bias's.
void normalize_backward(const float* sum, Moments moments, const float* gain, const float* given,
                        int64_t width, bool centered, bool add, float* gradient,
                        float* parameters) {
  const auto normal = [=](int64_t at) { return (sum[at] - moments.mean) * moments.scale; };
  const auto direct = [=](int64_t at) { return given[at] * gain[at]; };
  const float through_mean = centered ? sum_over(width, direct) / width : 0;
  const float through_variance =
      sum_over(width, [=](int64_t at) { return direct(at) * normal(at); }) / width;
  if (!add) std::fill_n(gradient, width, 0.0F);
#pragma omp simd
  for (int64_t at = 0; at < width; ++at) {
    const float normalized = normal(at);
    const float incoming = given[at];
    gradient[at] += moments.scale * (direct(at) - through_mean - normalized * through_variance);
    parameters[at] += incoming * normalized;
    parameters[width + at] += incoming;
  }
}

void residual_norm(CpuBackend& cpu, const ResidualNorm& op) {
  const int64_t width = op.sum.columns();
  const float* residual = op.residual.data<float>();
  const float* gain = op.gain.data<float>();
  const float* bias = op.bias.data<float>();
  const float* branch_bias = op.branch_bias.data<float>();
  auto* sums = op.sum.data<float>();
  auto* moments = reinterpret_cast<Moments*>(op.moments.data<float>());
  const Floats branch(op.branch);
  const Floats output(op.output);
  const Masks masks(op.dropout);
  Team(cpu.resources(), {op.sum.rows(), width, width}).run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      const int64_t offset = row * width;
      float* sum = sums + offset;
      if (op.branch) {
        branch.copy_out(offset, width, part.scratch);
        if (branch_bias != nullptr) add_scaled(1, branch_bias, width, part.scratch);
        masks.apply(row, width, part.scratch);
        add_rows(residual + offset, part.scratch, width, sum);
      }
      moments[row] = moments_of(sum, width, op.epsilon, op.centered);
      float* normal = output.draft(offset, part.scratch);
      normalize(sum, moments[row], gain, bias, width, normal);
      output.commit(offset, width, normal);
    }
  });
}

void residual_norm_backward(CpuBackend& cpu, const ResidualNormBackward& backward) {
  const ResidualNorm& op = backward.forward;
  const ResidualNormGradients& gradients = backward.gradients;
  const int64_t width = op.sum.columns();
  const float* sums = op.sum.data<float>();
  const float* gain = op.gain.data<float>();
  const auto* moments = reinterpret_cast<const Moments*>(op.moments.data<float>());
  auto* sum_gradient = gradients.sum.tensor.data<float>();
  const Floats given(gradients.output);
  const Floats branch(gradients.branch);
  const Masks masks(op.dropout);
  // Each thread sums the gradients of the gain, the bias and the branch's bias, in that order.
  const int64_t summed = (gradients.branch_bias.tensor ? 3 : 2) * width;
  const Team team(cpu.resources(), {op.sum.rows(), width, summed + width});
  team.run([&](const Part& part) {
    float* buffer = part.scratch + summed;
    std::fill_n(part.scratch, summed, 0.0F);
    for (int64_t row = part.begin; row < part.end; ++row) {
      const int64_t offset = row * width;
      normalize_backward(sums + offset, moments[row], gain, given.read(offset, width, buffer),
                         width, op.centered, gradients.sum.add, sum_gradient + offset,
                         part.scratch);
      if (!gradients.branch) continue;
      float* dropped = branch.draft(offset, buffer);
      copy_floats(sum_gradient + offset, width, dropped);
      masks.apply(row, width, dropped);
      if (gradients.branch_bias.tensor) add_scaled(1, dropped, width, part.scratch + 2 * width);
      branch.commit(offset, width, dropped);
    }
  });
  const float* parameters = team.add_up(summed);
  store(parameters, gradients.gain);
  store(parameters + width, gradients.bias);
  if (gradients.branch_bias.tensor) store(parameters + 2 * width, gradients.branch_bias);
}

}  // namespace

void add_residual_norm_kernels(Kernels& kernels) {
  kernels.add(residual_norm, residual_norm_backward);
}

}  // namespace ringtrain::cpu
