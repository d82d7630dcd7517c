#include <cmath>
#include <numeric>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

UpdateGuard& guard_in(const Tensor& tensor) {
  return *reinterpret_cast<UpdateGuard*>(tensor.data<double>());
}

// In fp64, so that only a value that is not finite makes the sum so.
double squares_of(const float* values, int64_t count) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t at = 0; at < count; ++at) sum += static_cast<double>(values[at]) * values[at];
  return sum;
}

// Replaces each weight by rule(index, weight, g), and rounds it while it is still in cache.
template <class Rule>
void move_weights(const Resources& resources, const Update& update, const Rule& rule) {
  const UpdateGuard& guard = guard_in(update.guard);
  if (guard.skipped_in_a_row != 0) return;
  const auto factor = static_cast<float>(guard.gradient_factor);
  const float l2 = update.l2;
  const float* gradient = update.gradient.data<float>();
  auto* weight = update.weight.data<float>();
  auto* bf16_weights = update.bf16_weight.data<BFloat16>();
  Team(resources, {.items = update.weight.elements()}).run([&](const Part& part) {
    for_each_piece(part.begin, part.end, [=](int64_t offset, int64_t count) {
#pragma omp simd
      for (int64_t at = offset; at < offset + count; ++at) {
        weight[at] = rule(at, weight[at], gradient[at] * factor + l2 * weight[at]);
      }
      if (bf16_weights != nullptr) cast(weight + offset, count, bf16_weights + offset);
    });
  });
}

void sum_squares(CpuBackend& cpu, const SumSquares& op) {
  const float* data = op.input.data<float>();
  const Team team(cpu.resources(), {.items = op.input.elements()});
  const Tensor partial = cpu.allocate(DType::fp64, {team.size()});
  auto* sums = partial.data<double>();
  team.run([&](const Part& part) {
    sums[part.index] = squares_of(data + part.begin, part.end - part.begin);
  });
  double& total = *op.output.tensor.data<double>();
  total = std::accumulate(sums, sums + team.size(), op.output.add ? total : 0.0);
}

void guard_update(CpuBackend& /*cpu*/, const GuardUpdate& op) {
  const double norm = std::sqrt(*op.sum_of_squares.data<double>());
  const bool skip = !std::isfinite(norm);
  UpdateGuard& state = guard_in(op.guard);
  state = {.gradient_norm = norm,
           .gradient_factor = op.clip_norm == 0 ? 1 : std::min(1.0, op.clip_norm / (norm + 1e-6)),
           .skipped_in_a_row = skip ? state.skipped_in_a_row + 1 : 0,
           .skipped = state.skipped + (skip ? 1 : 0)};
}

void adam(CpuBackend& cpu, const Adam& rule) {
  const Update& update = rule.update;
  auto* means = rule.mean.data<float>();
  auto* squares = rule.square.data<float>();
  const float beta1 = rule.beta1;
  const float beta2 = rule.beta2;
  const float epsilon = rule.epsilon;
  const float step = update.learning_rate / rule.correction1;
  const float unbias = 1 / rule.correction2;
  const float decay = 1 - update.learning_rate * rule.decoupled_decay;
  move_weights(cpu.resources(), update, [=](int64_t at, float weight, float gradient) {
    const float mean = beta1 * means[at] + (1 - beta1) * gradient;
    const float square = beta2 * squares[at] + (1 - beta2) * gradient * gradient;
    means[at] = mean;
    squares[at] = square;
    return weight * decay - step * mean / (std::sqrt(square * unbias) + epsilon);
  });
}

void momentum(CpuBackend& cpu, const Momentum& rule) {
  const Update& update = rule.update;
  auto* velocities = rule.velocity.data<float>();
  const float momentum = rule.momentum;
  const float of_gradient = rule.nesterov ? update.learning_rate : 0;
  const float of_velocity = update.learning_rate * (rule.nesterov ? momentum : 1);
  move_weights(cpu.resources(), update, [=](int64_t at, float weight, float gradient) {
    const float velocity = momentum * velocities[at] + gradient;
    velocities[at] = velocity;
    return weight - (of_gradient * gradient + of_velocity * velocity);
  });
}

}  // namespace

void add_optimizer_kernels(Kernels& kernels) {
  kernels.add(sum_squares, guard_update, adam, momentum);
}

}  // namespace ringtrain::cpu
