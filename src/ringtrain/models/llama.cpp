// Llama: RMS norm, rotary positions, grouped-query attention and SwiGLU. With a bias on the keys,
// values and queries, it is Qwen2.
#include "ringtrain/models/language_model.h"
#include "ringtrain/nn/rotary_embedding.h"

namespace ringtrain {
namespace {

RotaryEmbedding::Scaling scaling_of(const HParams& hparams) {
  const double factor = hparams.real("rope_scaling_factor", 1);
  if (factor == 1) return {};
  const double low = hparams.real("rope_low_freq_factor", 1e-6);
  return {factor, low, hparams.real("rope_high_freq_factor", low * 1.001),
          hparams.integer("rope_original_length", 1)};
}

struct Config : LanguageModelConfig {
  Config(const HParams& hparams, const Features& features)
      : LanguageModelConfig(hparams, features),
        key_value_heads(hparams.integer("num_key_value_heads", 0, 1 << 10)),
        head_size(hparams.integer("head_size", 0, 1 << 12)),
        qkv_bias(hparams.boolean("qkv_bias")),
        output_bias(hparams.boolean("attention_output_bias")),
        mlp_bias(hparams.boolean("mlp_bias")),
        theta(hparams.real("rope_theta", 1)),
        scaling(scaling_of(hparams)) {
    if (key_value_heads == 0) key_value_heads = heads;
    if (head_size == 0 && width % heads == 0) head_size = width / heads;
    if (heads % key_value_heads != 0) {
      refuse("num_heads is ", heads, ", but must be a multiple of num_key_value_heads, which is ",
             key_value_heads, ".");
    }
    if (head_size == 0 || head_size % 2 != 0) {
      refuse(
          "RoPE needs heads of an even size. Make hidden_size a multiple of twice num_heads, "
          "or set head_size.");
    }
  }

  int64_t key_value_heads, head_size;
  bool qkv_bias, output_bias, mlp_bias;
  double theta;
  RotaryEmbedding::Scaling scaling;
};

struct Layer {
  Layer(Parameters& parameters, const std::string& name, const Config& config)
      : attention_norm(parameters, name + "/attention/norm", config.width, config.norm_epsilon),
        project(parameters, name + "/attention/key_value_query", config.width,
                {{"key", config.key_value_heads * config.head_size},
                 {"value", config.key_value_heads * config.head_size},
                 {"query", config.heads * config.head_size}},
                config.dense(config.qkv_bias), config.attention_lora),
        output(parameters, name + "/attention/output", config.heads * config.head_size,
               {{"", config.width}}, config.residual_dense(config.output_bias),
               config.attention_lora),
        feed_forward_norm(parameters, name + "/feed_forward/norm", config.width,
                          config.norm_epsilon),
        expand(parameters, name + "/feed_forward/expand", config.width,
               {{"gate", config.inner}, {"up", config.inner}}, config.dense(config.mlp_bias),
               config.feed_forward_lora),
        reduce(parameters, name + "/feed_forward/reduce", config.inner, {{"", config.width}},
               config.residual_dense(config.mlp_bias), config.feed_forward_lora) {}

  RmsNorm attention_norm;
  LoraDense project, output;
  RmsNorm feed_forward_norm;
  LoraDense expand, reduce;
};

class Llama final : public LanguageModel {
 public:
  explicit Llama(const Config& config)
      : LanguageModel(config, config.head_size),
        config_(config),
        rotate_(config.head_size, config.theta, config.scaling),
        layers_(make_layers<Layer>(parameters(), config)),
        norm_(parameters(), "norm", config.width, config.norm_epsilon) {
    declare_head();
  }

 private:
  Variable hidden_states(Tape& tape, const CausalPass& pass) override {
    ResidualStream stream(tape, embedding(tape, pass.text, token_embedding()), 0, {});
    for (size_t index = 0; index < layers_.size(); ++index) {
      stream.block([this, pass, index](Tape& own, ResidualStream& x) { run(own, x, pass, index); });
    }
    return stream.normed(norm_);
  }

  void run(Tape& tape, ResidualStream& x, const CausalPass& pass, size_t index) {
    const Layer& layer = layers_[index];
    const Tensor& keys = pass.text.row_keys;
    Variable y = layer.project(tape, x.normed(layer.attention_norm), keys);
    y = rotate_(tape, std::move(y), pass.text, config_.heads, config_.key_value_heads);
    y = pass.attend(tape, index, y, config_.heads, config_.key_value_heads,
                    config_.attention_dropout);
    x += layer.output.with_deferred_bias(tape, y, keys);

    y = swiglu(tape, layer.expand(tape, x.normed(layer.feed_forward_norm), keys));
    x += layer.reduce.with_deferred_bias(tape, y, keys);
  }

  Config config_;
  RotaryEmbedding rotate_;
  std::vector<Layer> layers_;
  RmsNorm norm_;
};

}  // namespace

std::unique_ptr<Model> make_llama(const HParams& hparams, const Features& features) {
  return std::make_unique<Llama>(Config(hparams, features));
}

}  // namespace ringtrain
