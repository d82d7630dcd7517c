#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ringtrain/device/backend.h"

/// Small runs of each op, forward and backward, whose operands are the same on every backend.
namespace ringtrain {

struct OpSample {
  /// Results, with the names that a message gives them. Absent ones are passed over.
  using Results = std::vector<std::pair<const char*, Tensor>>;

  std::string op;
  std::function<Results(Backend&, DType compute)> run;
};

OpSample linear_sample();
OpSample convolution_sample();
/// Ragged batches of sentences and of longer sequences, which a GPU tiles differently.
std::vector<OpSample> attention_samples(int64_t head_size);
/// Without `centered` it is an RMS norm.
OpSample layer_norm_sample(int64_t width, bool branch_bias, bool centered = true);
/// RoPE, SwiGLU, and a bias with GELU.
std::vector<OpSample> language_model_samples();
OpSample cross_entropy_sample(int64_t classes);
OpSample embedding_sample();
/// Adam, momentum and Adafactor.
std::vector<OpSample> optimizer_samples();
OpSample conversion_sample();
/// What evaluation and decoding add to a forward pass.
OpSample prediction_sample();

}  // namespace ringtrain
