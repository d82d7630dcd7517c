#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/checkpoint/hugging_face/model_config.h"
#include "ringtrain/nn/parameters.h"

namespace ringtrain {

/// One of Hugging Face's tensors: some rows of one of our parameters, perhaps rearranged.
struct MappedTensor {
  std::string module;  ///< As transformers names it, such as "model.layers.0.mlp.up_proj"
  std::string kind;    ///< "weight", "bias", "lora_A.weight" or "lora_B.weight"
  const Parameter* parameter;
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t rotation = 0;  ///< Their first row is this one of ours, and their rows wrap round.
  bool is_transposed = false;

  std::string name() const { return module + '.' + kind; }
  std::vector<int64_t> shape() const;
  /// Takes all of the parameter's values.
  std::vector<float> extract(std::span<const float> ours) const;
  void insert(std::span<const float> theirs, std::span<float> ours) const;
};

/// The tensors of a gpt2 or a llama, adapters included, in the order of their use.
std::vector<MappedTensor> map_tensors(const ModelConfig& config, const Parameters& parameters);

}  // namespace ringtrain
