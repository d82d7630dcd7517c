#include "ringtrain/models/language_model.h"

#include <cmath>

namespace ringtrain {
namespace {

int64_t vocabulary_of(const HParams& hparams, const Features& features) {
  const auto* text = std::get_if<TextFeatures>(&features);
  if (text == nullptr) {
    refuse("this model takes text, but this problem is images. Use --model=mnist_cnn.");
  }
  if (text->has_inputs) {
    refuse("this model has no encoder, but this problem is translation. Use --model=transformer.");
  }
  const int64_t rows = hparams.integer("vocab_size", 0, 1 << 24);
  if (rows > 0 && rows < text->vocabulary_size) {
    refuse("the model's vocab_size is ", grouped(rows), ", but the data set's tokenizer has ",
           grouped(text->vocabulary_size),
           " tokens. Make the data set with the model's tokenizer.");
  }
  return rows > 0 ? rows : text->vocabulary_size;
}

}  // namespace

LoraSettings lora_settings(const HParams& hparams) {
  const int64_t rank = hparams.integer("lora_rank", 0, 1 << 12);
  if (rank == 0) return {};
  return {.rank = rank,
          .alpha = static_cast<float>(hparams.real("lora_alpha", 1e-6)),
          .dropout = static_cast<float>(hparams.fraction("lora_dropout"))};
}

LanguageModelConfig::LanguageModelConfig(const HParams& hparams, const Features& features)
    : vocabulary(vocabulary_of(hparams, features)),
      layers(hparams.integer("num_hidden_layers", 1, 1000)),
      width(hparams.integer("hidden_size", 2, 1 << 16)),
      inner(hparams.integer("filter_size", 1, 1 << 20)),
      heads(hparams.integer("num_heads", 1, 1 << 10)),
      max_positions(hparams.integer("max_position_embeddings", 1, 1 << 24)),
      ties_head(hparams.boolean("tie_word_embeddings")),
      deviation(hparams.real("initializer_range", 1e-9)),
      norm_epsilon(hparams.real("norm_epsilon", 1e-30)),
      attention_dropout(hparams.fraction("attention_dropout")),
      attention_lora(lora_settings(hparams)),
      is_frozen(attention_lora.rank > 0 || hparams.values().contains("is_inference")) {
  const std::vector<std::string> targets{"all", "attention"};
  if (attention_lora.rank > 0 && hparams.choice("lora_targets", targets) == 0) {
    feed_forward_lora = attention_lora;
  }
  if (const int64_t length = hparams.integer("sequence_length", 1); length > max_positions) {
    refuse("sequence_length is ", grouped(length), ", but the model's max_position_embeddings is ",
           grouped(max_positions), ". Lower sequence_length, or raise max_position_embeddings.");
  }
}

Dense::Options LanguageModelConfig::residual_dense(bool bias) const {
  return {.bias = bias, .deviation = deviation / std::sqrt(2 * static_cast<double>(layers))};
}

class LanguageModel::CachedDecoder final : public Decoder {
 public:
  CachedDecoder(Tape evaluating, LanguageModel& model, const PackedText& prompts,
                const std::vector<int32_t>& offsets)
      : tape_(std::move(evaluating)), model_(model), cache_(tape_.backend()) {
    const PackedText text = cache_.prefill(prompts, offsets);
    if (offsets.back() > 0) model_.hidden_states(tape_, {text, &cache_});
  }

  Tensor extend(std::span<const int32_t> parents, std::span<const int32_t> tokens) override {
    const Variable states = model_.hidden_states(tape_, {cache_.advance(parents, tokens), &cache_});
    return linear(tape_, states, *model_.head_, nullptr).value;
  }

 private:
  Tape tape_;
  LanguageModel& model_;
  CausalCache cache_;
};

LanguageModel::LanguageModel(const LanguageModelConfig& config, int64_t head_size)
    : config_(config), head_size_(head_size) {
  parameters().declare_as_frozen(config.is_frozen);
  embedding_ = &parameters().declare("embedding/weight", {config.vocabulary, config.width},
                                     Initializer::normal(config.deviation), row_multiple);
}

void LanguageModel::declare_head() {
  head_ = config_.ties_head
              ? embedding_
              : &parameters().declare("head/weight", embedding_->shape,
                                      Initializer::normal(config_.deviation), row_multiple);
  for (const Parameter* parameter : parameters().trained_and_frozen()) {
    const bool is_dense =
        parameter->name.starts_with("layer_") && parameter->shape.sizes().size() == 2;
    if (parameter != head_ && !is_dense) continue;
    // A frozen matrix spares one of its three GEMMs.
    flops_per_token_ += (parameter->is_frozen ? 4.0 : 6.0) * parameter->shape.elements();
  }
}

Loss LanguageModel::forward(Tape& tape, const Batch& batch) {
  const auto& text = std::get<TextBatch>(batch);
  // A CPU's GEMMs are so slow that running the norms and SwiGLU twice hardly lengthens a step.
  if (tape.backend().info().host_memory) tape.use_recipes();
  return linear_cross_entropy(tape, hidden_states(tape, {text.targets}), *head_, text.labels);
}

std::unique_ptr<Decoder> LanguageModel::start_decoding(const Tape& tape, const PackedText& prompts,
                                                       const std::vector<int32_t>& offsets) {
  return std::make_unique<CachedDecoder>(tape, *this, prompts, offsets);
}

double LanguageModel::flops(const Examples& examples) const {
  const std::vector<int32_t>& offsets = std::get<TextExamples>(examples).targets.offsets;
  double pairs = 0;
  for (size_t end = 1; end < offsets.size(); ++end) {
    pairs += std::pow(offsets[end] - offsets[end - 1], 2) / 2;
  }
  return flops_per_token_ * offsets.back() +
         12 * pairs * config_.layers * config_.heads * head_size_;
}

}  // namespace ringtrain
