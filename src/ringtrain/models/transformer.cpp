// "Attention Is All You Need" as tensor2tensor has it: the norm comes before each block.
#include "ringtrain/models/transformer.h"

#include <optional>

#include "ringtrain/nn/key_value_cache.h"
#include "ringtrain/nn/layers.h"

namespace ringtrain {
namespace {

/// Zero means num_hidden_layers, and so does a set without this hyperparameter.
int64_t depth_of(const HParams& hparams, const char* name) {
  constexpr int64_t max_layers = 1000;
  const int64_t common = hparams.integer("num_hidden_layers", 1, max_layers);
  const int64_t own = hparams.values().contains(name) ? hparams.integer(name, 0, max_layers) : 0;
  return own > 0 ? own : common;
}

struct Config {
  Config(const HParams& hparams, const TextFeatures& features)
      : text(features),
        encoder_layers(text.has_inputs ? depth_of(hparams, "num_encoder_layers") : 0),
        decoder_layers(depth_of(hparams, "num_decoder_layers")),
        width(hparams.integer("hidden_size", 2, 1 << 16)),
        inner(hparams.integer("filter_size", 1, 1 << 20)),
        heads(hparams.integer("num_heads", 1, 1 << 10)),
        gain(hparams.real("initializer_gain", 0)),
        norm_epsilon(hparams.real("norm_epsilon", 1e-30)),
        residual_dropout(hparams.fraction("layer_prepostprocess_dropout")),
        attention_dropout(hparams.fraction("attention_dropout")),
        relu_dropout(hparams.fraction("relu_dropout")),
        label_smoothing(hparams.fraction("label_smoothing")) {
    if (width % heads != 0) {
      refuse("hidden_size is ", width, ", but must be a multiple of num_heads, which is ", heads,
             ".");
    }
  }

  TextFeatures text;
  int64_t encoder_layers, decoder_layers, width, inner, heads;
  double gain;
  float norm_epsilon, residual_dropout, attention_dropout, relu_dropout, label_smoothing;
};

struct AttentionBlock {
  AttentionBlock(Parameters& parameters, const std::string& name, const Config& config)
      : norm(parameters, name + "/norm", config.width, config.norm_epsilon),
        attend(parameters, name, config.width, config.heads, config.gain) {}

  LayerNorm norm;
  MultiHeadAttention attend;
};

struct FeedForwardBlock {
  FeedForwardBlock(Parameters& parameters, const std::string& name, const Config& config)
      : norm(parameters, name + "/norm", config.width, config.norm_epsilon),
        expand(parameters, name + "/expand", config.width, config.inner, {true, config.gain}),
        reduce(parameters, name + "/reduce", config.inner, config.width, {true, config.gain}) {}

  LayerNorm norm;
  Dense expand;
  Dense reduce;
};

/// What the encoder made of the inputs.
struct Source {
  Variable states;
  Sequences sequences;
};

/// The encoder or the decoder.
class Stack {
 public:
  Stack(Parameters& parameters, const std::string& name, const Config& config, bool decodes)
      : config_(config),
        causal_(decodes),
        layers_(make_layers(parameters, name, config, decodes)),
        norm_(parameters, name + "/norm", config.width, config.norm_epsilon) {}

  Variable operator()(Tape& tape, TiedEmbedding& embedding, const PackedText& text,
                      const Source& source = {}) const {
    ResidualStream x(tape, embedding.embed(tape, text, config_.residual_dropout),
                     config_.residual_dropout, text.row_keys);
    for (const Layer& layer : layers_) {
      x.block([this, &layer, text, source](Tape& own, ResidualStream& stream) {
        run(own, stream, layer, text, source);
      });
    }
    return x.normed(norm_);
  }

  /// The same for one more token of each hypothesis.
  Variable extend(Tape& tape, TiedEmbedding& embedding, const PackedText& tokens,
                  KeyValueCache& cache) const {
    ResidualStream x(tape, embedding.embed(tape, tokens, 0), 0, {});
    for (size_t index = 0; index < layers_.size(); ++index) {
      const auto& [self, cross, feed_forward] = layers_[index];
      Variable y = x.normed(self.norm);
      x += self.attend.cached(tape, y, cache.extend(index, self.attend.keys_and_values(tape, y)),
                              cache.own_pattern());
      if (cross)
        x += cross->attend.cached(tape, x.normed(cross->norm), cache.of_inputs(index),
                                  cache.input_pattern());
      y = feed_forward.expand(tape, x.normed(feed_forward.norm), Activation::relu);
      x += feed_forward.reduce.with_deferred_bias(tape, y);
    }
    return x.normed(norm_);
  }

  /// By layer.
  std::vector<Tensor> keys_and_values(Tape& tape, const Variable& source) const {
    std::vector<Tensor> all;
    all.reserve(layers_.size());
    for (const Layer& layer : layers_)
      all.push_back(layer.cross->attend.keys_and_values(tape, source).value);
    return all;
  }

 private:
  struct Layer {
    AttentionBlock self;
    std::optional<AttentionBlock> cross;
    FeedForwardBlock feed_forward;
  };

  void run(Tape& tape, ResidualStream& x, const Layer& layer, const PackedText& text,
           const Source& source) const {
    const auto dropout = [&](float rate) { return tape.dropout(rate, text.row_keys); };
    const auto& [self, cross, feed_forward] = layer;
    Variable y = x.normed(self.norm);
    x += self.attend(tape, y, y, {text.sequences, text.sequences, causal_},
                     dropout(config_.attention_dropout));
    if (cross) {
      y = x.normed(cross->norm);
      x += cross->attend(tape, y, source.states, {text.sequences, source.sequences},
                         dropout(config_.attention_dropout));
    }
    y = x.normed(feed_forward.norm);
    y = feed_forward.expand(tape, y, Activation::relu, dropout(config_.relu_dropout));
    x += feed_forward.reduce.with_deferred_bias(tape, y);
  }

  static std::vector<Layer> make_layers(Parameters& parameters, const std::string& stack,
                                        const Config& config, bool decodes) {
    const bool has_source = decodes && config.text.has_inputs;
    std::vector<Layer> layers;
    for (int64_t index = 0; index < (decodes ? config.decoder_layers : config.encoder_layers);
         ++index) {
      const std::string name = concat(stack, "/layer_", index);
      const AttentionBlock self(parameters, name + "/self_attention", config);
      std::optional<AttentionBlock> cross;
      if (has_source) cross.emplace(parameters, name + "/source_attention", config);
      layers.push_back({self, cross, {parameters, name + "/feed_forward", config}});
    }
    return layers;
  }

  Config config_;
  bool causal_;
  std::vector<Layer> layers_;
  LayerNorm norm_;
};

struct CachedDecoder final : Decoder {
  CachedDecoder(Tape evaluating, const Stack& layers, TiedEmbedding& tied, size_t depth,
                std::vector<Tensor> of_inputs, const std::vector<int32_t>& offsets)
      : tape(std::move(evaluating)),
        stack(layers),
        embedding(tied),
        cache(tape.backend(), depth, std::move(of_inputs), offsets) {}

  Tensor extend(std::span<const int32_t> parents, std::span<const int32_t> tokens) override {
    return embedding
        .logits(tape, stack.extend(tape, embedding, cache.advance(parents, tokens), cache))
        .value;
  }

  Tape tape;
  const Stack& stack;
  TiedEmbedding& embedding;
  KeyValueCache cache;
};

double attended_pairs(const TokenSequences& queries, const TokenSequences& keys) {
  double pairs = 0;
  for (size_t i = 1; i < std::min(queries.offsets.size(), keys.offsets.size()); ++i) {
    pairs += static_cast<double>(queries.offsets[i] - queries.offsets[i - 1]) *
             (keys.offsets[i] - keys.offsets[i - 1]);
  }
  return pairs;
}

class Transformer final : public Model {
 public:
  explicit Transformer(const Config& config)
      : config_(config),
        embedding_(parameters(), "embedding", config.text.vocabulary_size, config.width),
        encoder_(config.text.has_inputs
                     ? std::make_optional<Stack>(parameters(), "encoder", config, false)
                     : std::nullopt),
        decoder_(parameters(), "decoder", config, true) {}

  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<TextBatch>(any);
    Source source;
    if (encoder_) source = {(*encoder_)(tape, embedding_, batch.inputs), batch.inputs.sequences};
    const Variable states = decoder_(tape, embedding_, batch.targets, source);
    return embedding_.loss(tape, states, batch, config_.label_smoothing);
  }

  std::unique_ptr<Decoder> start_decoding(const Tape& given, const PackedText& inputs,
                                          const std::vector<int32_t>& offsets) override {
    Tape tape = given;
    std::vector<Tensor> of_inputs;
    if (encoder_) of_inputs = decoder_.keys_and_values(tape, (*encoder_)(tape, embedding_, inputs));
    return std::make_unique<CachedDecoder>(tape, decoder_, embedding_, config_.decoder_layers,
                                           std::move(of_inputs), offsets);
  }

  double flops(const Examples& examples) const override {
    const auto& [ids, inputs, targets] = std::get<TextExamples>(examples);
    const auto width = static_cast<double>(config_.width);
    const auto layer = [&](const TokenSequences& text) {
      const auto tokens = static_cast<double>(text.tokens.size());
      return width * (tokens * (4 * width + 2 * config_.inner) + 2 * attended_pairs(text, text));
    };
    // Attention to the source adds two square GEMMs to each input and each target token.
    const auto tokens = static_cast<double>(inputs.tokens.size() + targets.tokens.size());
    const double cross =
        encoder_ ? 2 * width * (tokens * width + attended_pairs(targets, inputs)) : 0;
    const double logits = width * std::ssize(targets.tokens) * config_.text.vocabulary_size;
    return 6 * (config_.encoder_layers * layer(inputs) +
                config_.decoder_layers * (layer(targets) + cross) + logits);
  }

  std::vector<int64_t> head_sizes() const override { return {config_.width / config_.heads}; }

 private:
  Config config_;
  TiedEmbedding embedding_;
  std::optional<Stack> encoder_;
  Stack decoder_;
};

}  // namespace

std::unique_ptr<Model> make_transformer(const HParams& hparams, const Features& features) {
  const auto* text = std::get_if<TextFeatures>(&features);
  if (text == nullptr) {
    refuse("transformer takes text, but this problem is images. Use --model=mnist_cnn.");
  }
  return std::make_unique<Transformer>(Config(hparams, *text));
}

}  // namespace ringtrain
