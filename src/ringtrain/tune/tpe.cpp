// The tree-structured Parzen estimator (Bergstra and others, 2011). One density is fitted to the
// best few trials, and a second one to all others. Candidates are drawn from the first density, and
// the one with the highest ratio of the two is tried.
//
// Trials that failed or are still running count among the others, so a parallel study spreads out.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ringtrain/tune/sampler.h"
#include "ringtrain/tune/space.h"

namespace ringtrain {
namespace {

constexpr int64_t random_trials = 10;
constexpr int candidates = 24;
constexpr double good_share = 0.12;
constexpr int64_t max_good = 25;

using Point = std::vector<double>;

/// A mixture of the uniform density and one kernel at each point, over all dimensions at once.
class Density {
 public:
  Density(const std::vector<Dimension>& dimensions, std::vector<Point> points,
          std::vector<double> weights, double width)
      : dimensions_(dimensions),
        points_(std::move(points)),
        weights_(std::move(weights)),
        width_(width) {
    total_ = std::reduce(weights_.begin(), weights_.end(), uniform_weight);
  }

  Point draw(RandomStream& random) const {
    size_t chosen = 0;
    for (double rest = random.uniform() * total_;
         chosen < points_.size() && (rest -= weights_[chosen]) > 0;)
      ++chosen;
    Point point(dimensions_.size());
    for (size_t axis = 0; axis < point.size(); ++axis) {
      point[axis] = chosen == points_.size() ? random.uniform()
                                             : draw_near(axis, points_[chosen][axis], random);
    }
    return point;
  }

  double at(const Point& point) const {
    double sum = uniform_weight;
    for (size_t index = 0; index < points_.size(); ++index) {
      double term = weights_[index];
      for (size_t axis = 0; axis < point.size(); ++axis)
        term *= kernel(axis, points_[index][axis], point[axis]);
      sum += term;
    }
    return sum / total_;
  }

 private:
  static constexpr double uniform_weight = 1;
  static constexpr double other_category = 0.3;

  bool is_categorical(size_t axis) const {
    return dimensions_[axis].kind == Dimension::Kind::categorical;
  }
  /// Wide enough to reach the next cell.
  double width_of(size_t axis) const {
    const int64_t cells = count_values(dimensions_[axis]);
    return cells == 0 ? width_ : std::max(width_, 0.5 / static_cast<double>(cells));
  }

  double draw_near(size_t axis, double centre, RandomStream& random) const {
    if (is_categorical(axis)) return random.uniform() < other_category ? random.uniform() : centre;
    for (;;) {
      const double place = centre + width_of(axis) * random.normal();
      if (place >= 0 && place <= 1) return place;
    }
  }

  double kernel(size_t axis, double centre, double place) const {
    if (is_categorical(axis)) {
      return other_category +
             (place == centre
                  ? (1 - other_category) * static_cast<double>(count_values(dimensions_[axis]))
                  : 0);
    }
    const double scale = width_of(axis) * std::numbers::sqrt2;
    const double inside = (std::erf((1 - centre) / scale) + std::erf(centre / scale)) / 2;
    return std::exp(-std::pow((place - centre) / scale, 2)) * std::numbers::inv_sqrtpi / scale /
           inside;
  }

  const std::vector<Dimension>& dimensions_;
  std::vector<Point> points_;
  std::vector<double> weights_;
  double width_;
  double total_;
};

Point point_of(const std::vector<Dimension>& dimensions, const HParams::Values& values) {
  Point point;
  point.reserve(dimensions.size());
  for (const Dimension& dimension : dimensions)
    point.push_back(std::clamp(place_of(dimension, values.at(dimension.name)), 0.0, 1.0));
  return point;
}

}  // namespace

std::optional<HParams::Values> suggest_by_tpe(const Sampler& sampler, std::span<const Trial> others,
                                              RandomStream& random) {
  const int64_t results =
      std::ranges::count_if(others, [](const Trial& trial) { return trial.objective.has_value(); });
  if (results < std::clamp<int64_t>(sampler.wanted / 3, 3, random_trials)) return std::nullopt;
  std::vector<Trial> ranked(others.begin(), others.end());
  std::ranges::sort(ranked, {}, [&](const Trial& trial) {
    return std::tuple(trial.state != Trial::State::completed, !trial.objective,
                      (sampler.maximize ? -1 : 1) * trial.objective.value_or(0), trial.id);
  });
  const std::vector<Dimension>& dimensions = sampler.dimensions;
  const auto good_count = std::min(
      static_cast<int64_t>(std::ceil(good_share * static_cast<double>(results))), max_good);
  std::vector<Point> good;
  std::vector<Point> bad;
  std::vector<double> weights;  // Better trials get larger weights.
  for (const Trial& trial : ranked) {
    if (std::ssize(good) < good_count)
      weights.push_back(2.0 * static_cast<double>(good_count - std::ssize(good)) /
                        static_cast<double>(good_count));
    (std::ssize(good) < good_count ? good : bad).push_back(point_of(dimensions, trial.hparams));
  }
  // The search narrows as results come in.
  const double width = std::max(1.5 / static_cast<double>(results + 2), 0.02) *
                       std::pow(static_cast<double>(dimensions.size()), 0.5);
  const Density promising(dimensions, good, weights, width);
  const Density others_density(dimensions, bad, std::vector<double>(bad.size(), 1), width);

  std::optional<HParams::Values> best;
  double best_ratio = 0;
  for (int candidate = 0; candidate < candidates; ++candidate) {
    const Point drawn = promising.draw(random);
    HParams::Values values;
    for (size_t axis = 0; axis < drawn.size(); ++axis)
      values[dimensions[axis].name] = value_at(dimensions[axis], drawn[axis]);
    const Point point = point_of(dimensions, values);
    const double ratio = promising.at(point) / others_density.at(point);
    if (ratio <= best_ratio || std::ranges::count(others, values, &Trial::hparams) > 0) continue;
    best = values;
    best_ratio = ratio;
  }
  return best;
}

}  // namespace ringtrain
