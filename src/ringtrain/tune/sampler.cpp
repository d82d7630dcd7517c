#include "ringtrain/tune/sampler.h"

#include <algorithm>
#include <numeric>

#include "ringtrain/tune/space.h"

namespace ringtrain {
namespace {

using Axis = std::vector<HParams::Value>;

int64_t product_of(const std::vector<Axis>& axes) {
  constexpr int64_t max_points = int64_t{1} << 40;
  int64_t product = 1;
  for (const Axis& axis : axes) product = std::min(product * std::ssize(axis), max_points);
  return product;
}

/// `count` evenly spaced values, including both bounds.
Axis spaced(const Dimension& dimension, int64_t count) {
  if (!dimension.values.empty()) return dimension.values;
  Axis values;
  for (int64_t at = 0; at < count; ++at)
    values.push_back(value_at(dimension, static_cast<double>(at) / static_cast<double>(count - 1)));
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

/// The grid has every listed value, and as many points in each interval as `wanted` trials allow.
std::vector<Axis> grid_of(const Sampler& sampler) {
  constexpr int64_t max_trials = 1'000'000;
  const auto is_interval = [](const Dimension& dimension) { return dimension.values.empty(); };
  if (sampler.wanted > max_trials && std::ranges::any_of(sampler.dimensions, is_interval)) {
    refuse("--autotune_max_trials is ", grouped(sampler.wanted),
           ", but a grid over an interval may have at most ", grouped(max_trials), " points.");
  }
  const auto with = [&](int64_t count) {
    std::vector<Axis> axes;
    axes.reserve(sampler.dimensions.size());
    for (const Dimension& dimension : sampler.dimensions) axes.push_back(spaced(dimension, count));
    return axes;
  };
  if (const int64_t min_points = product_of(with(2)); min_points > sampler.wanted) {
    refuse("the coarsest grid of this range has ", grouped(min_points),
           " points. Raise --autotune_max_trials, or use another --autotune_algorithm.");
  }
  int64_t count = 2;
  for (int64_t step = std::bit_floor<uint64_t>(sampler.wanted); step > 0; step /= 2) {
    if (count + step <= sampler.wanted && product_of(with(count + step)) <= sampler.wanted)
      count += step;
  }
  return with(count);
}

}  // namespace

int64_t Sampler::count_trials() const {
  if (kind == Kind::grid) return product_of(grid_of(*this));
  double points = 1;
  for (const Dimension& dimension : dimensions)
    points *= static_cast<double>(count_values(dimension));
  return points == 0 ? wanted : static_cast<int64_t>(std::min(points, static_cast<double>(wanted)));
}

HParams::Values Sampler::suggest(int64_t id, std::span<const Trial> others) const {
  HParams::Values values;
  if (kind == Kind::grid) {
    int64_t rest = id - 1;
    auto dimension = dimensions.begin();
    for (const Axis& axis : grid_of(*this)) {
      values[(dimension++)->name] = axis[rest % std::ssize(axis)];
      rest /= std::ssize(axis);
    }
    return values;
  }
  RandomStream random(derive_key(seed, "tuning"), id);
  if (kind == Kind::tpe) {
    if (auto modelled = suggest_by_tpe(*this, others, random)) return *modelled;
  }
  // Avoid values that another trial has already tried.
  constexpr int max_attempts = 10'000;
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    for (const Dimension& dimension : dimensions)
      values[dimension.name] = value_at(dimension, random.uniform());
    if (std::ranges::count(others, values, &Trial::hparams) == 0) break;
  }
  return values;
}

}  // namespace ringtrain
