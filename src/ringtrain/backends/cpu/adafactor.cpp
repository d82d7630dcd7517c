#include <cmath>
#include <numeric>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

// Three passes, since each needs a sum over all of the one before.
void adafactor(CpuBackend& cpu, const Adafactor& rule) {
  const Update& update = rule.update;
  const auto& guard = *reinterpret_cast<UpdateGuard*>(update.guard.data<double>());
  if (guard.skipped_in_a_row != 0) return;
  const int64_t rows = update.weight.rows();
  const int64_t columns = update.weight.columns();
  auto* weights = update.weight.data<float>();
  auto* of_rows = rule.rows.data<float>();
  auto* of_columns = rule.columns.data<float>();
  const auto gradient_of = [=, gradients = update.gradient.data<float>(), l2 = update.l2,
                            factor = static_cast<float>(guard.gradient_factor)](int64_t at) {
    return gradients[at] * factor + l2 * weights[at];
  };
  const auto blend = [&](float& mean, float square) {
    mean = rule.decay * mean + (1 - rule.decay) * (square + Adafactor::min_square);
  };
  const Tensor row_sums = cpu.allocate(DType::fp64, {rows});
  auto* sums = row_sums.data<double>();
  const auto mean_of_sums = [&] {
    return std::reduce(sums, sums + rows) / static_cast<double>(rows * columns);
  };

  const Team team(cpu.resources(), {rows, columns, columns});
  team.run([&](const Part& part) {
    float* squares = part.scratch;
    std::fill_n(squares, columns, 0.0F);
    for (int64_t row = part.begin; row < part.end; ++row) {
      const int64_t first = row * columns;
      blend(of_rows[row], sum_over(columns, [=](int64_t at) {
                            const float square = gradient_of(first + at) * gradient_of(first + at);
                            squares[at] += square;
                            return square;
                          }) / columns);
      sums[row] =
          sum_over(columns, [=](int64_t at) { return weights[first + at] * weights[first + at]; });
    }
  });
  const double size =
      rule.scale_by_size ? std::max<double>(std::sqrt(mean_of_sums()), Adafactor::min_size) : 1;
  const float* squares = team.add_up(columns);
  const Tensor column_factors = cpu.allocate(DType::fp32, {columns});
  auto* factors = column_factors.data<float>();
  const auto root_of_mean =
      static_cast<float>(std::sqrt(std::reduce(of_rows, of_rows + rows, 0.0) / rows));
  for (int64_t at = 0; at < columns; ++at) {
    blend(of_columns[at], squares[at] / rows);
    factors[at] = root_of_mean / std::sqrt(of_columns[at]);
  }

  const auto direction_in = [=](int64_t row) {
    return [=, factor = 1 / std::sqrt(of_rows[row])](int64_t at) {
      return gradient_of(row * columns + at) * factor * factors[at];
    };
  };
  team.run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      sums[row] = sum_over(columns, [x = direction_in(row)](int64_t at) { return x(at) * x(at); });
    }
  });
  const double excess =
      rule.clipping_threshold > 0 ? std::sqrt(mean_of_sums()) / rule.clipping_threshold : 0;
  const auto step = static_cast<float>(update.learning_rate * size / std::max(excess, 1.0));

  auto* bf16_weights = update.bf16_weight.data<BFloat16>();
  team.run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      const auto direction = direction_in(row);
      float* own = weights + row * columns;
#pragma omp simd
      for (int64_t at = 0; at < columns; ++at) own[at] -= step * direction(at);
      if (bf16_weights != nullptr) cast(own, columns, bf16_weights + row * columns);
    }
  });
}

}  // namespace

void add_adafactor_kernels(Kernels& kernels) { kernels.add(adafactor); }

}  // namespace ringtrain::cpu
