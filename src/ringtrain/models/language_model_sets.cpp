// The sets of gpt2 and llama. A set that is named after a published model has that model's shape.
#include "ringtrain/models/language_model.h"

namespace ringtrain {
namespace {

/// AdamW with a warm-up, a constant rate, and a cooldown at the end of the run.
HParams pretraining() {
  return training_hparams().define({
      {"vocab_size", 0},
      {"max_position_embeddings", 1024},
      {"tie_word_embeddings", true},
      {"initializer_range", 0.02},
      {"norm_epsilon", 1e-5},
      {"attention_dropout", 0.0},
      {"lora_rank", 0},
      {"lora_alpha", 16.0},
      {"lora_dropout", 0.0},
      {"lora_targets", "all"},
      {"sequence_length", 1024},
      {"attend_across_documents", true},
      {"batch_size", 2048},
      {"optimizer", "adamw"},
      {"optimizer_adam_beta2", 0.95},
      {"optimizer_adam_epsilon", 1e-8},
      {"weight_decay", 0.1},
      {"clip_grad_norm", 1.0},
      {"learning_rate_schedule", "constant*linear_warmup*cooldown"},
      {"learning_rate_warmup_steps", 700},
      {"learning_rate_cooldown", 0.2},
  });
}

HParams::Values shape(int layers, int width, int inner, int heads, double rate) {
  return {{"num_hidden_layers", layers},
          {"hidden_size", width},
          {"filter_size", inner},
          {"num_heads", heads},
          {"learning_rate_constant", rate}};
}

HParams gpt2(int layers, int width, int heads, double rate) {
  return pretraining()
      .define(shape(layers, width, 4 * width, heads, rate))
      .define({{"activation", "gelu_tanh"},
               {"embedding_dropout", 0.0},
               {"layer_prepostprocess_dropout", 0.0}});
}

HParams llama(const HParams::Values& sizes, int key_value_heads, double theta, int positions) {
  return pretraining().define(sizes).define({{"num_key_value_heads", key_value_heads},
                                             {"head_size", 0},
                                             {"max_position_embeddings", positions},
                                             {"qkv_bias", false},
                                             {"attention_output_bias", false},
                                             {"mlp_bias", false},
                                             {"rope_theta", theta},
                                             {"rope_scaling_factor", 1.0},
                                             {"rope_low_freq_factor", 1.0},
                                             {"rope_high_freq_factor", 4.0},
                                             {"rope_original_length", 8192}});
}

/// The sets that every model has. --pretrained replaces the shape of the last two.
void add_common_sets(Registry<HParamsSet>& sets, const std::string& model, HParams tiny,
                     HParams small) {
  tiny.define({{"sequence_length", 256}, {"learning_rate_warmup_steps", 20}});
  sets.add_replaceable(model + "_tiny", {model, "2 layers of width 128", tiny});
  small.define({{"optimizer_adam_beta2", 0.999},
                {"weight_decay", 0.0},
                {"learning_rate_constant", 5e-5},
                {"learning_rate_warmup_steps", 10}});
  sets.add_replaceable(model + "_finetune", {model, "The default with --pretrained", small});
  small.define({{"lora_rank", 16}, {"learning_rate_constant", 5e-4}});
  sets.add_replaceable(model + "_lora",
                       {model, "The default with --pretrained and a lora_rank", small});
}

void add_gpt2_sets(Registry<HParamsSet>& sets) {
  const HParams small = gpt2(12, 768, 12, 6e-4);
  add_common_sets(sets, "gpt2", gpt2(2, 128, 4, 3e-3), small);
  sets.add_replaceable("gpt2_124m", {"gpt2", "12 layers of width 768", small});
  sets.add_replaceable("gpt2_355m", {"gpt2", "24 layers of width 1024", gpt2(24, 1024, 16, 3e-4)});
  sets.add_replaceable("gpt2_774m",
                       {"gpt2", "36 layers of width 1280", gpt2(36, 1280, 20, 2.5e-4)});
  sets.add_replaceable("gpt2_1558m", {"gpt2", "48 layers of width 1600", gpt2(48, 1600, 25, 2e-4)});
}

void add_llama_sets(Registry<HParamsSet>& sets) {
  const auto add = [&](const char* name, HParams hparams, const HParams::Values& changes = {}) {
    const HParams::Values& values = hparams.define(changes).values();
    const std::string summary = concat(to_string(values.at("num_hidden_layers")),
                                       " layers of width ", to_string(values.at("hidden_size")));
    sets.add_replaceable(name, {"llama", summary, hparams});
  };
  const HParams small = llama(shape(30, 576, 1536, 9, 1e-3), 3, 1e5, 8192);
  add_common_sets(sets, "llama", llama(shape(2, 128, 384, 4, 3e-3), 2, 1e4, 1024), small);
  add("smollm2_135m", small);
  add("smollm2_360m", llama(shape(32, 960, 2560, 15, 8e-4), 5, 1e5, 8192));
  add("smollm2_1700m", llama(shape(24, 2048, 8192, 32, 5e-4), 32, 1.3e5, 8192));
  add("llama3_1b", llama(shape(16, 2048, 8192, 32, 4e-4), 8, 5e5, 8192));
  add("llama3_3b", llama(shape(28, 3072, 8192, 24, 3e-4), 8, 5e5, 8192));
  add("llama3_8b", llama(shape(32, 4096, 14336, 32, 3e-4), 8, 5e5, 8192),
      {{"tie_word_embeddings", false}});
  add("qwen2_500m", llama(shape(24, 896, 4864, 14, 6e-4), 2, 1e6, 32768),
      {{"qkv_bias", true}, {"norm_epsilon", 1e-6}});
  add("qwen2_7b", llama(shape(28, 3584, 18944, 28, 3e-4), 4, 1e6, 32768),
      {{"qkv_bias", true}, {"norm_epsilon", 1e-6}, {"tie_word_embeddings", false}});
}

}  // namespace

void add_language_model_sets(Registry<HParamsSet>& sets) {
  add_gpt2_sets(sets);
  add_llama_sets(sets);
}

}  // namespace ringtrain
