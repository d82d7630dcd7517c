// tensor2tensor's hyperparameter sets and ranges, under its names and with its values.
#include "ringtrain/models/transformer.h"

namespace ringtrain {
namespace {

HParams base() {
  return training_hparams().define({
      {"num_hidden_layers", 6},
      {"num_encoder_layers", 0},
      {"num_decoder_layers", 0},
      {"hidden_size", 512},
      {"filter_size", 2048},
      {"num_heads", 8},
      {"norm_epsilon", 1e-6},
      {"initializer_gain", 1.0},
      {"layer_prepostprocess_dropout", 0.1},
      {"attention_dropout", 0.1},
      {"relu_dropout", 0.1},
      {"label_smoothing", 0.1},
      {"batch_size", 4096},
      {"max_length", 256},
      {"optimizer_adam_beta2", 0.997},
      {"optimizer_adam_epsilon", 1e-9},
      {"learning_rate_schedule", "constant*linear_warmup*rsqrt_decay*rsqrt_hidden_size"},
      {"learning_rate_constant", 2.0},
      {"learning_rate_warmup_steps", 8000},
  });
}

}  // namespace

void add_transformer_sets(Registry<HParamsSet>& sets) {
  const auto add = [&](const char* name, const char* summary, const HParams::Values& changes) {
    sets.add(name, {"transformer", summary, base().define(changes)});
  };
  add("transformer_base", "6 layers of width 512", {});
  add("transformer_base_single_gpu", "transformer_base with smaller batches and a longer warm-up",
      {{"batch_size", 1024},
       {"learning_rate_schedule", "constant*linear_warmup*rsqrt_decay"},
       {"learning_rate_constant", 0.1},
       {"learning_rate_warmup_steps", 16000}});
  add("transformer_big", "6 layers of width 1024",
      {{"hidden_size", 1024},
       {"filter_size", 4096},
       {"num_heads", 16},
       {"batch_size", 2048},
       {"layer_prepostprocess_dropout", 0.3}});
  add("transformer_small", "2 layers of width 256",
      {{"num_hidden_layers", 2}, {"hidden_size", 256}, {"filter_size", 1024}, {"num_heads", 4}});
  add("transformer_tpu", "transformer_base with Adafactor and short examples",
      {{"optimizer", "adafactor"},
       {"batch_size", 2048},
       {"max_length", 64},
       {"learning_rate_schedule", "rsqrt_decay"},
       {"learning_rate_warmup_steps", 10000}});
  add("transformer_tiny", "2 layers of width 128",
      {{"num_hidden_layers", 2}, {"hidden_size", 128}, {"filter_size", 512}, {"num_heads", 4}});
}

void add_transformer_ranges(Registry<HParamsRange>& ranges) {
  HParamsRange range{
      "tensor2tensor's: the legacy rate, the warm-up, Adam, the gain and the decay",
      {Dimension::real("learning_rate", 0.3, 3, Dimension::Scale::log),
       Dimension::discrete("learning_rate_warmup_steps", {1000, 2000, 4000, 8000, 16000}),
       Dimension::real("initializer_gain", 0.5, 2),
       Dimension::real("optimizer_adam_beta1", 0.85, 0.95),
       Dimension::real("optimizer_adam_beta2", 0.97, 0.99),
       Dimension::real("weight_decay", 0, 1e-4)}};
  ranges.add("transformer_base_range", range);
  range.summary = "The same with the rate that transformer_base reads";
  range.dimensions[0] = Dimension::real("learning_rate_constant", 0.5, 5, Dimension::Scale::log);
  ranges.add("transformer_rate_range", range);
}

}  // namespace ringtrain
