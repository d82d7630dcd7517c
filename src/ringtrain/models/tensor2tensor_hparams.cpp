// The names are those of transformer_base in tensor2tensor 1.15.7.
#include "ringtrain/models/tensor2tensor_hparams.h"

#include <algorithm>
#include <array>

#include "ringtrain/core/error.h"
#include "ringtrain/core/foreign_hparams.h"

namespace ringtrain {
namespace {

constexpr std::string_view own_model =
    "For another architecture, write your own model; docs/own-models.md shows how.";

constexpr auto transformer_table = std::to_array<ForeignHParams>({
    // Without an effect on what is learned.
    {"min_length_bucket length_bucket_step pack_dataset pad_batch use_pad_remover "
     "batch_shuffle_size",
     "*", "Examples are always shuffled and packed, without padding."},
    {"symbol_modality_num_shards daisy_chain_variables no_data_parallelism use_custom_ops "
     "tpu_enable_host_call factored_logits attention_variables_3d vocab_divisor mlperf_mode "
     "optimizer_zero_grads force_full_predict",
     "*", "It applies only to TensorFlow."},
    {"summarize_grads summarize_vars", "*", "metrics.jsonl has the norm of the gradient."},
    {"mixed_precision_optimizer_*", "*", "--precision=bf16 needs no loss scaling."},
    {"overload_eval_metric_name", "*", "Metrics are named after the problem."},
    {"attention_dropout_broadcast_dims relu_dropout_broadcast_dims "
     "layer_prepostprocess_dropout_broadcast_dims",
     "*", "Dropout masks are never shared."},
    {"dropout", "*",
     "Its transformer does not read it either. Set layer_prepostprocess_dropout, "
     "attention_dropout and relu_dropout."},
    {"kernel_height kernel_width compress_steps conv_first_kernel moe_* video_* multiproblem_* "
     "parameter_attention_* nbr_decoder_problems area_* max_area_* memory_height "
     "heads_share_relative_embedding add_relative_to_values max_relative_position "
     "scheduled_sampling_method scheduled_sampling_warmup_* scheduled_sampling_gold_mixin_prob "
     "scheduled_sampling_num_passes split_targets_max_chunks split_targets_strided_training "
     "optimizer_adafactor_beta2 learning_rate_cosine_cycle_steps learning_rate_minimum",
     "*", "It belongs to a feature that this run does not use."},
    {"eval_drop_long_sequences", "*", "Evaluation never leaves out long examples."},

    // The architecture.
    {"shared_embedding_and_softmax_weights", "true",
     "The source, the target and the softmax always share one embedding. Leave it out."},
    {"shared_embedding", "*", "The source and the target always share one embedding."},
    {"use_target_space_embedding", "*", "There is no embedding of the target language."},
    {"layer_preprocess_sequence", "n", "The norm always comes before each block. Leave it out."},
    {"layer_postprocess_sequence", "da", "The norm always comes before each block. Leave it out."},
    {"initializer", "uniform_unit_scaling",
     "Leave it out, and scale the weights with initializer_gain."},
    {"attention_key_channels attention_value_channels", "0",
     "Keys and values are as wide as hidden_size. Change that, or num_heads."},
    {"norm_type", "layer", own_model},
    {"ffn_layer", "dense_relu_dense", own_model},
    {"pos", "timing", own_model},
    {"position_features", "", own_model},
    {"self_attention_type", "dot_product", own_model},
    {"multiply_embedding_mode", "sqrt_depth", own_model},
    {"causal_decoder_self_attention", "true", own_model},
    {"proximity_bias unidirectional_encoder", "false", own_model},
    {"hard_attention_k gumbel_noise_weight num_area_layers num_sampled_classes", "0", own_model},
    {"bottom top loss name weights_fn", "{}", own_model},

    // Training.
    {"symbol_dropout weight_noise grad_noise_scale scheduled_sampling_prob", "0",
     "Regularize with layer_prepostprocess_dropout, label_smoothing or weight_decay."},
    {"optimizer_adafactor_factored", "true",
     "Adafactor is always factored. For full second moments, use optimizer=adam."},
    {"optimizer_adafactor_beta1", "0", "Adafactor has no momentum here. Use optimizer=adam."},
    {"optimizer_adafactor_decay_type", "pow", "Set optimizer_adafactor_memory_exponent."},
    {"learning_rate_decay_scheme", "noam",
     "The factor `legacy` is always noam. For other shapes, set learning_rate_schedule, as in "
     "constant*linear_warmup*exp_decay or constant*linear_warmup*cosine_decay."},
    {"activation_dtype", "float32", "Use --precision=bf16."},
    {"gpu_automatic_mixed_precision", "false", "Use --precision=bf16."},
    {"weight_dtype", "float32", "Master weights are fp32. --precision=bf16 computes in bf16."},
    {"pretrained_model_dir warm_start_from_second", "", "Use --warm_start_from."},

    // Data and decoding.
    {"use_fixed_batch_size", "false", "batch_size always counts target tokens. Leave it out."},
    {"min_length", "0", "Remove the short examples from the raw files."},
    {"max_input_seq_length max_target_seq_length split_to_length split_targets_chunk_length", "0",
     "Examples are never cut in training. max_length leaves out the long ones."},
    {"prepend_mode", "none",
     "Join each source and its target into one line, for languagemodel_text."},
    {"eval_run_autoregressive", "false", "Use 'ringtrain decode' and 'ringtrain bleu'."},
    {"sampling_method", "argmax", "Move it from --hparams to --decode_hparams."},
    {"sampling_temp", "1", "Move it from --hparams to --decode_hparams."},
    {"sampling_keep_top_k", "-1", "Move it from --hparams to --decode_hparams."},
});

std::string our_optimizer(const std::string& name) {
  std::string letters = lower_case(name);
  std::erase(letters, '_');
  if (letters == "multistepadam" || letters == "trueadam") return "adam";
  if (letters == "sgd" || letters == "yellowfin" || letters == "adagrad" || letters == "rmsprop") {
    refuse("ringtrain does not have the optimizer ", name,
           ". Use adam, adamw, adafactor or momentum. ",
           "For plain SGD, write optimizer=momentum,optimizer_momentum_momentum=0.");
  }
  return name == "adam_w" ? "adamw" : name;
}

}  // namespace

void apply_user_hparams(HParams& hparams, const std::vector<std::string>& flags,
                        const std::string& model, Log& log) {
  std::vector<std::string> translated;
  for (auto [name, value] : split_assignments(join(flags, ","))) {
    if (name == "optimizer") value = our_optimizer(value);
    if (name == "optimizer_multistep_accumulate_steps" && !hparams.values().contains(name)) {
      name = "gradient_accumulation_steps";
      if (parse_integer(value) == 0) value = "1";
      if (parse_integer(value) > 1) {
        log.warn("using gradient_accumulation_steps=", value,
                 ". A step is one update here, but one "
                 "micro-batch in tensor2tensor, so divide its --train_steps by ",
                 value, '.');
      }
    }
    translated.push_back(concat(name, "=\"", value, '"'));
  }
  const auto table =
      std::span(transformer_table).first(model == "transformer" ? transformer_table.size() : 0);
  hparams.apply_overrides(without_foreign_hparams(join(translated, ","), hparams, table, log));
}

}  // namespace ringtrain
