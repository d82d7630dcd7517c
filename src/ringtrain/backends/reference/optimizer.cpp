#include <algorithm>
#include <cmath>
#include <numeric>

#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

UpdateGuard& guard_in(const Tensor& guard) { return *static_cast<UpdateGuard*>(guard.raw()); }

// Replaces each weight by rule(index, weight, g), unless the guard says to skip.
template <class Rule>
void move_weights(const Update& update, Rule rule) {
  const int64_t count = update.weight.elements();
  const UpdateGuard& guard = guard_in(update.guard);
  if (guard.skipped_in_a_row != 0) return;

  const Matrix gradient(update.gradient);
  Matrix weight(update.weight);
  for (int64_t index = 0; index < count; ++index) {
    weight[index] = rule(index, weight[index],
                         gradient[index] * guard.gradient_factor + update.l2 * weight[index]);
  }
  weight.store({update.weight});
  weight.store({update.bf16_weight});
}

void sum_squares(const SumSquares& op) {
  Matrix total(op.output.tensor.shape());
  for (const double value : Matrix(op.input)) total[0] += value * value;
  total.store(op.output);
}

void guard_update(const GuardUpdate& op) {
  UpdateGuard& state = guard_in(op.guard);
  state.gradient_norm = std::sqrt(*op.sum_of_squares.data<double>());
  state.gradient_factor =
      op.clip_norm == 0 ? 1 : std::min(1.0, op.clip_norm / (state.gradient_norm + 1e-6));
  if (std::isfinite(state.gradient_norm)) {
    state.skipped_in_a_row = 0;
  } else {
    state.skipped_in_a_row += 1;
    state.skipped += 1;
  }
}

void adam(const Adam& rule) {
  const Update& update = rule.update;
  Matrix mean(rule.mean);
  Matrix square(rule.square);
  const double rate = update.learning_rate;
  move_weights(update, [&](int64_t index, double weight, double gradient) {
    mean[index] = rule.beta1 * mean[index] + (1.0 - rule.beta1) * gradient;
    square[index] = rule.beta2 * square[index] + (1.0 - rule.beta2) * gradient * gradient;
    return weight * (1 - rate * rule.decoupled_decay) -
           rate * (mean[index] / rule.correction1) /
               (std::sqrt(square[index] / rule.correction2) + rule.epsilon);
  });
  mean.store({rule.mean});
  square.store({rule.square});
}

void momentum(const Momentum& rule) {
  const Update& update = rule.update;
  Matrix velocity(rule.velocity);
  move_weights(update, [&](int64_t index, double weight, double gradient) {
    velocity[index] = rule.momentum * velocity[index] + gradient;
    const double step =
        rule.nesterov ? gradient + rule.momentum * velocity[index] : velocity[index];
    return weight - update.learning_rate * step;
  });
  velocity.store({rule.velocity});
}

void adafactor(const Adafactor& rule) {
  const Update& update = rule.update;
  const int64_t height = update.weight.rows();
  const int64_t width = update.weight.columns();
  const UpdateGuard& guard = guard_in(update.guard);
  if (guard.skipped_in_a_row != 0) return;
  const Matrix weight(update.weight);
  Matrix x(update.gradient);
  Matrix rows(rule.rows);
  Matrix columns(rule.columns);
  for (Matrix* means : {&rows, &columns}) {
    for (double& mean : *means) mean *= rule.decay;
  }
  for (int64_t at = 0; at < x.size(); ++at) {
    x[at] = x[at] * guard.gradient_factor + update.l2 * weight[at];
    const double square = (1.0 - rule.decay) * (x[at] * x[at] + Adafactor::min_square);
    rows[at / width] += square / width;
    columns[at % width] += square / height;
  }
  const double mean = std::reduce(rows.begin(), rows.end()) / height;
  for (int64_t at = 0; at < x.size(); ++at)
    x[at] /= std::sqrt(rows[at / width] * columns[at % width] / mean);
  const auto rms = [](Matrix values) {
    return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                     values.size());
  };
  double rate = update.learning_rate;
  if (rule.scale_by_size) rate *= std::max<double>(rms(weight), Adafactor::min_size);
  if (rule.clipping_threshold > 0) rate /= std::max(1.0, rms(x) / rule.clipping_threshold);
  move_weights(update, [&](int64_t at, double before, double /*gradient*/) {
    return before - rate * x[at];
  });
  rows.store({rule.rows});
  columns.store({rule.columns});
}

}  // namespace

void add_optimizer_kernels(Kernels& kernels) {
  kernels.add(sum_squares, guard_update, adam, momentum, adafactor);
}

}  // namespace ringtrain::reference
