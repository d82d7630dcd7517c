#include "ringtrain/models/registry.h"

#include <algorithm>

#include "ringtrain/models/language_model.h"
#include "ringtrain/models/mnist_cnn.h"
#include "ringtrain/models/transformer.h"

namespace ringtrain {

Registry<ModelDefinition>& models() {
  static Registry<ModelDefinition> registry = [] {
    Registry<ModelDefinition> built_in("model");
    built_in.add("mnist_cnn", {"A convolution, a max pool and two dense layers, for images",
                               "mnist_cnn", make_mnist_cnn});
    built_in.add("transformer", {"An encoder-decoder for translation; its decoder alone for "
                                 "language modelling",
                                 "transformer_base", make_transformer});
    built_in.add_replaceable("gpt2", {"A decoder-only language model with learned positions",
                                      "gpt2_124m",
                                      make_gpt2,
                                      {"norm_epsilon", "lora_alpha"}});
    built_in.add_replaceable("llama",
                             {"A decoder-only language model such as Llama 3, SmolLM2 or Qwen2",
                              "smollm2_135m",
                              make_llama,
                              {"norm_epsilon", "lora_alpha", "rope_theta", "rope_scaling_factor",
                               "rope_low_freq_factor", "rope_high_freq_factor"}});
    return built_in;
  }();
  return registry;
}

Registry<HParamsSet>& hparams_sets() {
  static Registry<HParamsSet> registry = [] {
    Registry<HParamsSet> built_in("hyperparameter set");
    add_mnist_cnn_sets(built_in);
    add_transformer_sets(built_in);
    add_language_model_sets(built_in);
    return built_in;
  }();
  return registry;
}

void fit_default_lengths(HParams& hparams) {
  if (!hparams.values().contains("attend_across_documents")) return;
  const HParams given(hparams.values());  // Reading a copy does not mark the values as read.
  int64_t length = given.integer("sequence_length", 1);
  if (!hparams.was_overridden("sequence_length") &&
      given.values().contains("max_position_embeddings")) {
    length = std::min(length, given.integer("max_position_embeddings", 1));
    hparams.define({{"sequence_length", length}});
  }
  if (hparams.was_overridden("batch_size")) return;
  const int64_t windows = std::max<int64_t>(given.integer("batch_size", 1) / length, 1);
  hparams.define({{"batch_size", windows * length}});
}

HParams training_hparams() {
  return HParams({
      {"batch_size", 64},
      {"global_batch_size", 0},
      {"gradient_accumulation_steps", 1},
      {"optimizer", "adam"},
      {"optimizer_adam_beta1", 0.9},
      {"optimizer_adam_beta2", 0.999},
      {"optimizer_adam_epsilon", 1e-7},
      {"optimizer_momentum_momentum", 0.9},
      {"optimizer_momentum_nesterov", false},
      {"optimizer_adafactor_memory_exponent", 0.8},
      {"optimizer_adafactor_clipping_threshold", 1.0},
      {"optimizer_adafactor_multiply_by_parameter_scale", true},
      {"weight_decay", 0.0},
      {"clip_grad_norm", 0.0},
      {"learning_rate_schedule", "constant"},
      {"learning_rate_constant", 0.001},
      {"learning_rate_warmup_steps", 0},
      {"learning_rate_decay_steps", 5000},
      {"learning_rate_decay_rate", 0.5},
      {"learning_rate_decay_staircase", false},
      {"learning_rate", 0.2},
  });
}

}  // namespace ringtrain
