// GPT-2: learned positions, a layer norm before each block, and biases everywhere.
#include "ringtrain/models/language_model.h"

namespace ringtrain {
namespace {

struct Config : LanguageModelConfig {
  Config(const HParams& hparams, const Features& features)
      : LanguageModelConfig(hparams, features),
        activation(activations[hparams.choice(
            "activation", std::vector<std::string>{"gelu_tanh", "gelu", "relu", "silu"})]),
        embedding_dropout(hparams.fraction("embedding_dropout")),
        residual_dropout(hparams.fraction("layer_prepostprocess_dropout")) {
    if (width % heads != 0) {
      refuse("hidden_size is ", width, ", but must be a multiple of num_heads, which is ", heads,
             ".");
    }
  }

  static constexpr std::array activations{Activation::gelu_tanh, Activation::gelu, Activation::relu,
                                          Activation::silu};
  Activation activation;
  float embedding_dropout, residual_dropout;
};

struct Layer {
  Layer(Parameters& parameters, const std::string& name, const Config& config)
      : attention_norm(parameters, name + "/attention/norm", config.width, config.norm_epsilon),
        project(parameters, name + "/attention/key_value_query", config.width,
                {{"", 3 * config.width}}, config.dense(true), config.attention_lora),
        output(parameters, name + "/attention/output", config.width, {{"", config.width}},
               config.residual_dense(true), config.attention_lora),
        feed_forward_norm(parameters, name + "/feed_forward/norm", config.width,
                          config.norm_epsilon),
        expand(parameters, name + "/feed_forward/expand", config.width, {{"", config.inner}},
               config.dense(true), config.feed_forward_lora),
        reduce(parameters, name + "/feed_forward/reduce", config.inner, {{"", config.width}},
               config.residual_dense(true), config.feed_forward_lora) {}

  LayerNorm attention_norm;
  LoraDense project, output;
  LayerNorm feed_forward_norm;
  LoraDense expand, reduce;
};

class Gpt2 final : public LanguageModel {
 public:
  explicit Gpt2(const Config& config)
      : LanguageModel(config, config.width / config.heads),
        config_(config),
        positions_(parameters().declare("positions/weight", {config.max_positions, config.width},
                                        Initializer::normal(config.deviation))),
        layers_(make_layers<Layer>(parameters(), config)),
        norm_(parameters(), "norm", config.width, config.norm_epsilon) {
    positions_.needs_fp32 = true;
    declare_head();
  }

 private:
  Variable hidden_states(Tape& tape, const CausalPass& pass) override {
    const Tensor& keys = pass.text.row_keys;
    const Dropout dropout = tape.dropout(config_.embedding_dropout, keys);
    ResidualStream stream(
        tape, embedding_with_positions(tape, pass.text, token_embedding(), positions_, dropout),
        config_.residual_dropout, keys);
    for (size_t index = 0; index < layers_.size(); ++index) {
      stream.block([this, pass, index](Tape& own, ResidualStream& x) { run(own, x, pass, index); });
    }
    return stream.normed(norm_);
  }

  void run(Tape& tape, ResidualStream& x, const CausalPass& pass, size_t index) const {
    const Layer& layer = layers_[index];
    const Tensor& keys = pass.text.row_keys;
    Variable y = layer.project(tape, x.normed(layer.attention_norm), keys);
    y = pass.attend(tape, index, y, config_.heads, config_.heads, config_.attention_dropout);
    x += layer.output.with_deferred_bias(tape, y, keys);

    const auto [wide, bias] =
        layer.expand.with_deferred_bias(tape, x.normed(layer.feed_forward_norm), keys);
    y = bias_activate(tape, wide, bias, config_.activation);
    x += layer.reduce.with_deferred_bias(tape, y, keys);
  }

  Config config_;
  Parameter& positions_;
  std::vector<Layer> layers_;
  LayerNorm norm_;
};

}  // namespace

std::unique_ptr<Model> make_gpt2(const HParams& hparams, const Features& features) {
  return std::make_unique<Gpt2>(Config(hparams, features));
}

}  // namespace ringtrain
