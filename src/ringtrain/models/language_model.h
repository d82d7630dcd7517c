#pragma once

#include "ringtrain/models/registry.h"
#include "ringtrain/nn/causal_attention.h"
#include "ringtrain/nn/lora.h"

namespace ringtrain {

/// The hyperparameters that all decoder-only models have.
struct LanguageModelConfig {
  LanguageModelConfig(const HParams& hparams, const Features& features);

  Dense::Options dense(bool bias) const { return {.bias = bias, .deviation = deviation}; }
  /// For a projection into the residual stream. It starts smaller in a deeper model, as in GPT-2.
  Dense::Options residual_dense(bool bias) const;

  int64_t vocabulary, layers, width, inner, heads, max_positions;
  bool ties_head;
  double deviation;
  float norm_epsilon, attention_dropout;
  LoraSettings attention_lora, feed_forward_lora;
  bool is_frozen;  ///< Whether all but the adapters are
};

/// A decoder-only transformer. A subclass writes one pass from tokens to hidden states, which
/// serves training, evaluation and cached decoding. With LoRA, only its adapters are trained.
class LanguageModel : public Model {
 public:
  Loss forward(Tape& tape, const Batch& batch) final;
  std::unique_ptr<Decoder> start_decoding(const Tape& tape, const PackedText& prompts,
                                          const std::vector<int32_t>& offsets) final;
  bool prefills() const final { return true; }
  int64_t max_positions() const final { return config_.max_positions; }
  double flops(const Examples& examples) const final;
  std::vector<int64_t> head_sizes() const final { return {head_size_}; }

 protected:
  /// Declares the token embedding.
  LanguageModel(const LanguageModelConfig& config, int64_t head_size);
  /// The subclass calls this last, because parameters are declared in the order of their use.
  void declare_head();
  Parameter& token_embedding() const { return *embedding_; }

  /// Gives the output of the last norm.
  virtual Variable hidden_states(Tape& tape, const CausalPass& pass) = 0;

 private:
  class CachedDecoder;

  LanguageModelConfig config_;
  int64_t head_size_;
  Parameter* embedding_ = nullptr;
  Parameter* head_ = nullptr;
  double flops_per_token_ = 0;
};

/// The layers "layer_0", "layer_1" and so on.
template <class Layer>
std::vector<Layer> make_layers(Parameters& parameters, const auto& config) {
  std::vector<Layer> layers;
  layers.reserve(config.layers);
  for (int64_t index = 0; index < config.layers; ++index) {
    layers.emplace_back(parameters, concat("layer_", index), config);
  }
  return layers;
}

std::unique_ptr<Model> make_gpt2(const HParams& hparams, const Features& features);
std::unique_ptr<Model> make_llama(const HParams& hparams, const Features& features);
void add_language_model_sets(Registry<HParamsSet>& sets);

/// The adapters that the hyperparameters ask for, wherever they apply.
LoraSettings lora_settings(const HParams& hparams);

}  // namespace ringtrain
