#pragma once

#include "ringtrain/nn/model.h"

namespace ringtrain {

/// Totals that stay on the device until somebody asks for them.
class RunningTotals {
 public:
  explicit RunningTotals(Backend& backend)
      : backend_(backend), sums_(zeros(backend, DType::fp64, {Totals::fields})) {}

  void add(const Loss& loss);
  /// Waits for the device, and starts again from zero.
  Totals take();

 private:
  Backend& backend_;
  Tensor sums_;
};

/// What a model predicts for some examples. Its loss decides which of the two is filled.
struct Predictions {
  std::vector<int32_t> classes;  ///< The best class for each image or target token
  std::vector<float> values;     ///< [example, output]: regression values, or labels' probabilities
};

/// A model on one device. It knows nothing of other ranks. But if its parameters are fully sharded,
/// every rank must make the same calls, if need be without examples.
class Replica {
 public:
  /// Allocates the model's parameters and gives them their initial values.
  Replica(Backend& backend, std::unique_ptr<Model> model, DType compute, uint64_t seed,
          const FlatMemory& memory = {});

  Backend& backend() const { return backend_; }
  Model& model() const { return *model_; }
  Parameters& parameters() const { return model_->parameters(); }

  /// Makes learn() run each Tape::block() again in the backward pass, to save memory.
  void recompute_blocks(bool wanted) { recomputes_ = wanted; }
  /// In the last learn().
  int64_t recomputed_blocks() const { return recomputed_blocks_; }

  /// Adds the examples' part of the gradient of a mean over `global_count` images or tokens.
  /// A step begins with Parameters::forget_gradients(), and so does a retry after an exception.
  void learn(const Examples& examples, int64_t step, int64_t global_count, RunningTotals& totals,
             const std::function<void()>& after_backward_op = {});
  /// Gives the best class for each image or target token.
  std::vector<int32_t> evaluate(const Examples& examples, RunningTotals& totals);
  /// The same for any kind of targets.
  Predictions predict(const Examples& examples, RunningTotals& totals);
  /// A language model has no inputs, unless it prefills(). The decoder lasts until the next call of
  /// any of these four.
  std::unique_ptr<Decoder> start_decoding(const TokenSequences& inputs);

 private:
  Loss forward(Tape& tape, const Examples& examples, int64_t step);

  Backend& backend_;
  std::unique_ptr<Model> model_;
  DType compute_;
  BatchLoader loader_;
  bool recomputes_ = false;
  int64_t recomputed_blocks_ = 0;
};

}  // namespace ringtrain
