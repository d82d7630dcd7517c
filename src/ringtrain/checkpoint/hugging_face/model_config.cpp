#include "ringtrain/checkpoint/hugging_face/model_config.h"

#include <algorithm>
#include <optional>
#include <set>

#include "ringtrain/core/foreign_hparams.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

/// An option that is one of our hyperparameters under another name.
struct Option {
  const char* theirs;
  const char* ours;
  HParams::Value by_default;  ///< In transformers, if the file leaves it out
};
using Options = std::vector<Option>;

Options gpt2_options() {
  return {{"vocab_size", "vocab_size", 50257},
          {"n_positions", "max_position_embeddings", 1024},
          {"n_embd", "hidden_size", 768},
          {"n_inner", "filter_size", 0},
          {"n_layer", "num_hidden_layers", 12},
          {"n_head", "num_heads", 12},
          {"resid_pdrop", "layer_prepostprocess_dropout", 0.1},
          {"embd_pdrop", "embedding_dropout", 0.1},
          {"attn_pdrop", "attention_dropout", 0.1},
          {"layer_norm_epsilon", "norm_epsilon", 1e-5},
          {"initializer_range", "initializer_range", 0.02},
          {"tie_word_embeddings", "tie_word_embeddings", true}};
}

Options llama_options(bool is_qwen2) {
  return {{"vocab_size", "vocab_size", is_qwen2 ? 151936 : 32000},
          {"max_position_embeddings", "max_position_embeddings", is_qwen2 ? 32768 : 2048},
          {"hidden_size", "hidden_size", 4096},
          {"intermediate_size", "filter_size", is_qwen2 ? 22016 : 11008},
          {"num_hidden_layers", "num_hidden_layers", 32},
          {"num_attention_heads", "num_heads", 32},
          {"num_key_value_heads", "num_key_value_heads", 0},
          {"head_dim", "head_size", 0},
          {"attention_dropout", "attention_dropout", 0.0},
          {"rms_norm_eps", "norm_epsilon", 1e-6},
          {"initializer_range", "initializer_range", 0.02},
          {"tie_word_embeddings", "tie_word_embeddings", false},
          {"rope_theta", "rope_theta", 1e4}};
}

Options llama3_scaling_options() {
  return {{"factor", "rope_scaling_factor", 1.0},
          {"low_freq_factor", "rope_low_freq_factor", 1.0},
          {"high_freq_factor", "rope_high_freq_factor", 4.0},
          {"original_max_position_embeddings", "rope_original_length", 8192}};
}

/// Their names and ours. An export takes the first that fits.
constexpr std::array<std::pair<const char*, const char*>, 7> gpt2_activations{
    {{"gelu_new", "gelu_tanh"},
     {"gelu_pytorch_tanh", "gelu_tanh"},
     {"gelu_fast", "gelu_tanh"},
     {"gelu", "gelu"},
     {"relu", "relu"},
     {"silu", "silu"},
     {"swish", "silu"}}};

/// They describe the file, other heads, text generation, or how transformers executes the model.
constexpr std::string_view without_effect =
    "_* transformers* unsloth* torch_dtype dtype is_llama_config n_ctx n_special "
    "predict_special_tokens "
    "summary_* task_specific_params id2label label2id num_labels finetuning_task problem_type "
    "bos_token_id eos_token_id pad_token_id sep_token_id unk_token_id tokenizer_class use_cache "
    "output_* return_dict* gradient_checkpointing pretraining_tp reorder_and_upcast_attn "
    "max_window_layers tie_encoder_decoder do_sample max_length min_length num_beam* "
    "num_return_sequences temperature top_k top_p typical_p repetition_penalty length_penalty";

/// One JSON object of options. It remembers which were read, so that none is ignored.
class OptionReader {
 public:
  OptionReader(const Json& object, std::string place, HParams::Values& hparams)
      : object_(object), place_(std::move(place)), hparams_(hparams) {
    if (!object.is_object()) refuse(place_, " is not a JSON object. Download or copy it again.");
  }

  const Json& take(const char* name) {
    taken_.insert(name);
    return member(object_, name);
  }

  /// A missing option keeps a value that an earlier one has set.
  void copy(const Options& options) {
    for (const auto& [theirs, ours, by_default] : options) {
      hparams_.try_emplace(ours, by_default);
      const Json& value = take(theirs);
      if (value.is_null()) continue;
      const bool is_real = std::holds_alternative<double>(by_default) && value.is_number();
      if (!is_real && !value.is_boolean() && !value.is_number_integer()) refuse_option(theirs);
      hparams_[ours] = is_real ? value.get<double>() : hparam_from(value, theirs);
      if (hparams_[ours].index() != by_default.index()) refuse_option(theirs);
    }
  }

  void expect(const char* name, const Json& supported) {
    if (const Json& value = take(name); !value.is_null() && value != supported) refuse_option(name);
  }

  [[noreturn]] void refuse_option(const std::string& name, std::string_view advice = "") const {
    refuse(place_, " sets ", abbreviated(name), " to ", abbreviated(member(object_, name.c_str())),
           ", which ringtrain does not support.", advice);
  }

  void refuse_the_rest() const {
    for (const auto& [name, value] : object_.items()) {
      const bool is_off = value.empty() || value == false || value == 0;
      if (is_off || taken_.contains(name) || matches_any(name, without_effect)) continue;
      refuse_option(name, " If that has no effect on the model, remove it from the file.");
    }
  }

 private:
  const Json& object_;
  std::string place_;
  HParams::Values& hparams_;
  std::set<std::string> taken_;
};

void read_gpt2(OptionReader& options, HParams::Values& hparams) {
  options.expect("architectures", Json::array({"GPT2LMHeadModel"}));
  options.expect("scale_attn_weights", true);
  options.copy(gpt2_options());
  if (hparams["filter_size"] == HParams::Value(0)) {
    hparams["filter_size"] =
        4 * std::clamp<int64_t>(std::get<int64_t>(hparams["hidden_size"]), 0, INT32_MAX);
  }
  const Json& activation = options.take("activation_function");
  for (const auto& [theirs, ours] : gpt2_activations) {
    if (activation.is_null() || activation == theirs) hparams.try_emplace("activation", ours);
  }
  if (!hparams.contains("activation")) options.refuse_option("activation_function");
}

void read_rope(const Json& rope, const std::string& place, HParams::Values& hparams) {
  if (rope.is_null()) return;
  OptionReader options(rope, place, hparams);
  options.copy({{"rope_theta", "rope_theta", 1e4}});
  options.expect("partial_rotary_factor", 1);
  const char* name = rope.contains("rope_type") ? "rope_type" : "type";
  options.take("type");
  if (options.take(name) == "llama3") {
    options.copy(llama3_scaling_options());
  } else {
    options.expect(name, "default");
  }
  options.refuse_the_rest();
}

void read_llama(OptionReader& options, bool is_qwen2, const std::string& source,
                HParams::Values& hparams) {
  options.expect("architectures",
                 Json::array({is_qwen2 ? "Qwen2ForCausalLM" : "LlamaForCausalLM"}));
  options.expect("hidden_act", "silu");
  options.expect("partial_rotary_factor", 1);
  options.copy(llama_options(is_qwen2));
  for (const auto& [theirs, ours, by_default] : llama3_scaling_options())
    hparams[ours] = by_default;
  for (const char* name : {"rope_scaling", "rope_parameters"}) {
    read_rope(options.take(name), concat("the ", name, " in ", source), hparams);
  }
  if (!is_qwen2) {
    options.copy({{"attention_bias", "qkv_bias", false},
                  {"attention_bias", "attention_output_bias", false},
                  {"mlp_bias", "mlp_bias", false}});
    return;
  }
  hparams.insert({{"qkv_bias", true}, {"attention_output_bias", false}, {"mlp_bias", false}});
  options.expect("use_sliding_window", false);
  options.take("sliding_window");
  for (const Json& type : options.take("layer_types")) {
    if (type != "full_attention") options.refuse_option("layer_types");
  }
}

Json json_of(const Options& options, const HParams::Values& hparams) {
  Json json = Json::object();
  for (const auto& [theirs, ours, by_default] : options) {
    // Zero leaves a size to be derived, as leaving it out does in transformers.
    if (hparams.at(ours) != HParams::Value(0)) json[theirs] = ringtrain::json_of(hparams.at(ours));
  }
  return json;
}

Json gpt2_json(const HParams::Values& hparams) {
  Json json{{"model_type", "gpt2"}, {"architectures", Json::array({"GPT2LMHeadModel"})}};
  json.update(json_of(gpt2_options(), hparams));
  for (const auto& [theirs, ours] : gpt2_activations) {
    if (lower_case(to_string(hparams.at("activation"))) == ours)
      json.emplace("activation_function", theirs);
  }
  return json;
}

Json llama_json(const HParams::Values& hparams) {
  const auto has = [&](const char* bias) { return std::get<bool>(hparams.at(bias)); };
  const bool is_qwen2 = has("qkv_bias") && !has("attention_output_bias") && !has("mlp_bias");
  if (!is_qwen2 && has("qkv_bias") != has("attention_output_bias")) {
    refuse(
        "transformers has no model with this combination of qkv_bias, attention_output_bias and "
        "mlp_bias.");
  }
  Json json{{"model_type", is_qwen2 ? "qwen2" : "llama"},
            {"architectures", Json::array({is_qwen2 ? "Qwen2ForCausalLM" : "LlamaForCausalLM"})},
            {"hidden_act", "silu"}};
  json.update(json_of(llama_options(is_qwen2), hparams));
  json.emplace("num_key_value_heads", json["num_attention_heads"].get<int64_t>());
  if (!is_qwen2) json.update({{"attention_bias", has("qkv_bias")}, {"mlp_bias", has("mlp_bias")}});
  if (hparams.at("rope_scaling_factor") != HParams::Value(1.0)) {
    json["rope_scaling"] = json_of(llama3_scaling_options(), hparams);
    json["rope_scaling"]["rope_type"] = "llama3";
  }
  return json;
}

}  // namespace

ModelConfig ModelConfig::parse(std::string_view text, const std::string& source) {
  const Json json = parse_json(text, source);
  ModelConfig config;
  OptionReader options(json, source, config.hparams);
  const Json& type = options.take("model_type");
  if (type == "gpt2") {
    config.model = "gpt2";
    read_gpt2(options, config.hparams);
  } else if (type == "llama" || type == "qwen2") {
    config.model = "llama";
    read_llama(options, type == "qwen2", source, config.hparams);
  } else {
    options.refuse_option("model_type", " It supports gpt2, llama and qwen2.");
  }
  options.refuse_the_rest();
  return config;
}

std::string ModelConfig::json(const TokenIds& ids, DType dtype) const {
  Json json = model == "gpt2" ? gpt2_json(hparams) : llama_json(hparams);
  for (const auto& [name, id] : ids) json[name] = id;
  json["torch_dtype"] = dtype == DType::bf16 ? "bfloat16" : "float32";
  return to_text(json, 2) + '\n';
}

}  // namespace ringtrain
