#pragma once

#include "ringtrain/nn/layers.h"

namespace ringtrain::conformance {

/// A small model of the public layers and ops, drawn from a seed. Each op takes any earlier values
/// that fit, and often an earlier layer. So values and layers are used twice or not at all, and any
/// op can come before the loss.
class RandomGraph {
 public:
  struct Result {
    double objective = 0;
    std::vector<float> gradient;  ///< In the flat layout
  };

  /// A `smooth` graph has no ReLU and no maximum, whose gradients jump when rounding moves a value.
  RandomGraph(uint64_t seed, bool smooth, Backend& backend, DType compute);
  RandomGraph(const RandomGraph&) = delete;
  RandomGraph& operator=(const RandomGraph&) = delete;
  ~RandomGraph();

  /// One line for each op.
  const std::string& listing() const;
  Parameters& parameters() const;
  std::vector<float> weights() const;
  /// One training step's forward and backward pass. Fails if it changes a value that is still held.
  Result differentiate(const std::vector<float>& weights);
  /// Only the forward pass, with the same dropout.
  double objective(const std::vector<float>& weights);

  /// The words that start the lines of listings.
  static std::vector<std::string> op_names();

 private:
  class Program;

  std::unique_ptr<Program> program_;
};

}  // namespace ringtrain::conformance
