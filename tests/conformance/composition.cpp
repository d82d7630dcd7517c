// Any composition of the public ops has the right gradient: a property test on random graphs.

#include <numeric>
#include <span>

#include "conformance/checks.h"
#include "conformance/random_graph.h"
#include "ringtrain/backends/reference/reference_backend.h"

namespace ringtrain::conformance {
namespace {

using Floats = std::vector<float>;

double length_of(const Floats& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

Floats moved(Floats values, double step, const Floats& direction) {
  for (size_t at = 0; at < values.size(); ++at)
    values[at] += static_cast<float>(step * direction[at]);
  return values;
}

/// Random signs on one parameter, and zeros elsewhere.
Floats direction_in(const Parameter& parameter, size_t size, RandomStream& random) {
  Floats direction(size);
  for (float& sign : std::span(direction).subspan(parameter.offset, parameter.shape.elements())) {
    sign = random.below(2) == 0 ? -1 : 1;
  }
  return direction;
}

/// Whether the gradient stays put when the weights move by more than rounding could move them.
/// Otherwise a ReLU or a maximum is on its kink, where two correct backends may disagree.
bool is_stable(RandomGraph& graph, const Floats& weights, const Floats& gradient, double nudge,
               double tolerance) {
  RandomStream random(1);
  Floats direction = weights;
  for (float& value : direction) value *= static_cast<float>(random.normal());
  return std::ranges::all_of(std::array{nudge, -nudge}, [&](double step) {
    const Floats there = graph.differentiate(moved(weights, step, direction)).gradient;
    return length_of(moved(there, -1, gradient)) <= tolerance * length_of(gradient);
  });
}

// A long step may cross a kink and a short one drowns in rounding, so one of several must agree.
void require_slopes_of(RandomGraph& oracle, const Floats& weights,
                       const RandomGraph::Result& found) {
  RandomStream random(2);
  for (const Parameter& parameter : oracle.parameters().all()) {
    const Floats direction = direction_in(parameter, weights.size(), random);
    const double slope =
        std::inner_product(direction.begin(), direction.end(), found.gradient.begin(), 0.0);
    const auto own =
        std::span(found.gradient).subspan(parameter.offset, parameter.shape.elements());
    const double size = length_of({own.begin(), own.end()});
    double difference = 0;
    const auto agrees = [&](double step) {
      difference = (oracle.objective(moved(weights, step, direction)) -
                    oracle.objective(moved(weights, -step, direction))) /
                   (2 * step);
      const double rounding = 0x1p-22 * std::abs(found.objective) / step;
      return std::abs(difference - slope) <= 2e-3 * size + rounding;
    };
    const bool agreed = std::ranges::any_of(std::array{0x1p-8, 0x1p-10, 0x1p-12, 0x1p-14}, agrees);
    require(agreed, "the slope along ", parameter.name, " is ", slope,
            ", but finite differences give ", difference);
  }
}

/// False if the graph is too near a kink to tell.
bool check_graph(uint64_t seed, Backend& backend, DType compute, std::string& listings) {
  const bool is_bf16 = compute == DType::bf16;
  const double tolerance = is_bf16 ? 0.05 : 1e-4;
  const auto reference = make_reference_backend();
  RandomGraph oracle(seed, is_bf16, *reference, compute);
  try {
    const Floats weights = oracle.weights();
    const RandomGraph::Result expected = oracle.differentiate(weights);
    require(std::isfinite(length_of(expected.gradient)), "a gradient was not written");
    if (!is_stable(oracle, weights, expected.gradient, is_bf16 ? 1e-3 : 2e-6, tolerance / 2))
      return false;

    const RandomGraph::Result found =
        RandomGraph(seed, is_bf16, backend, compute).differentiate(weights);
    require(
        std::abs(found.objective - expected.objective) <= tolerance / 4 * (1 + expected.objective),
        "the loss is ", found.objective, ", but the reference's is ", expected.objective);
    const double error = length_of(moved(found.gradient, -1, expected.gradient));
    require(error <= tolerance * (length_of(expected.gradient) + 1e-2), "the gradient is ", error,
            " away from the reference's, whose length is ", length_of(expected.gradient));
    if (!is_bf16) require_slopes_of(oracle, weights, found);
  } catch (const Error& error) {
    fail("graph ", seed, ": ", error.what(), oracle.listing());
  }
  listings += oracle.listing();
  return true;
}

void check_random_graphs(Backend& backend, DType compute) {
  const int wanted = compute == DType::fp32 ? 300 : 100;
  std::string listings;
  uint64_t seed = 0;
  for (int checked = 0; checked < wanted; ++seed) {
    if (check_graph(seed, backend, compute, listings)) ++checked;
    require(seed < 1.2 * wanted, "only ", checked, " of ", seed, " graphs are clear of kinks");
  }
  if (compute != DType::fp32) return;
  std::vector<std::string> features = RandomGraph::op_names();
  features.insert(features.end(),
                  {"reused layer", "two losses", "mean_squared_error", "binary_cross_entropy"});
  for (const std::string& feature : features) {
    require(listings.find('\n' + feature) != std::string::npos, "no graph has ", feature);
  }
}

}  // namespace

void add_composition_cases(Cases& cases) {
  add_in_both_precisions(cases, "random_graphs", check_random_graphs);
}

}  // namespace ringtrain::conformance
