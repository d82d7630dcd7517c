#include "ringtrain/checkpoint/hugging_face/tensor_names.h"

#include <algorithm>
#include <map>

#include "ringtrain/core/text.h"

namespace ringtrain {
namespace {

/// A module of transformers, and our layer that holds it.
struct Module {
  std::string theirs;
  std::string ours;
  std::string part{};  ///< If several modules share our layer
  int64_t first_row = 0;
  int64_t rows = 0;  ///< Zero for all
  int64_t rotation = 0;
  bool is_transposed = false;
};

// GPT-2 stores its matrices as [in, out], and its queries come before its keys and values.
std::vector<Module> gpt2_modules(const HParams& hparams) {
  const int64_t width = hparams.integer("hidden_size", 1);
  std::vector<Module> modules{{"transformer.wte", "embedding"}, {"transformer.wpe", "positions"}};
  for (int64_t layer = 0; layer < hparams.integer("num_hidden_layers", 1); ++layer) {
    const auto add = [&](const char* theirs, const char* ours, int64_t rotation = 0) {
      modules.push_back({.theirs = concat("transformer.h.", layer, '.', theirs),
                         .ours = concat("layer_", layer, '/', ours),
                         .rotation = rotation,
                         .is_transposed = true});
    };
    add("ln_1", "attention/norm");
    add("attn.c_attn", "attention/key_value_query", 2 * width);
    add("attn.c_proj", "attention/output");
    add("ln_2", "feed_forward/norm");
    add("mlp.c_fc", "feed_forward/expand");
    add("mlp.c_proj", "feed_forward/reduce");
  }
  modules.push_back({"transformer.ln_f", "norm"});
  return modules;
}

std::vector<Module> llama_modules(const HParams& hparams) {
  const auto size = [&](const char* name, int64_t if_zero = 0) {
    const int64_t value = hparams.integer(name, 0);
    return value > 0 ? value : if_zero;
  };
  const int64_t heads = size("num_heads");
  const int64_t head_size = size("head_size", size("hidden_size") / heads);
  const int64_t keys = size("num_key_value_heads", heads) * head_size;
  const int64_t inner = size("filter_size");
  std::vector<Module> modules{{"model.embed_tokens", "embedding"}};
  for (int64_t layer = 0; layer < size("num_hidden_layers"); ++layer) {
    const auto add = [&](const char* theirs, const char* ours, const char* part = "",
                         int64_t first_row = 0, int64_t rows = 0) {
      modules.push_back({concat("model.layers.", layer, '.', theirs),
                         concat("layer_", layer, '/', ours), part, first_row, rows});
    };
    add("input_layernorm", "attention/norm");
    add("self_attn.k_proj", "attention/key_value_query", "/key", 0, keys);
    add("self_attn.v_proj", "attention/key_value_query", "/value", keys, keys);
    add("self_attn.q_proj", "attention/key_value_query", "/query", 2 * keys, heads * head_size);
    add("self_attn.o_proj", "attention/output");
    add("post_attention_layernorm", "feed_forward/norm");
    add("mlp.gate_proj", "feed_forward/expand", "/gate", 0, inner);
    add("mlp.up_proj", "feed_forward/expand", "/up", inner, inner);
    add("mlp.down_proj", "feed_forward/reduce");
  }
  modules.push_back({"model.norm", "norm"});
  return modules;
}

/// Calls `copy` with each element's index among ours and among theirs.
void for_each_element(const MappedTensor& tensor, const auto& copy) {
  const int64_t columns = tensor.parameter->shape.columns();
  // Going through strips of columns keeps both sides of a transposition in the cache.
  const int64_t strip = tensor.is_transposed ? 32 : columns;
  for (int64_t first = 0; first < columns; first += strip) {
    for (int64_t row = 0; row < tensor.rows; ++row) {
      const int64_t our_row = tensor.first_row + (row + tensor.rotation) % tensor.rows;
      for (int64_t column = first; column < std::min(first + strip, columns); ++column) {
        copy(our_row * columns + column,
             tensor.is_transposed ? column * tensor.rows + row : row * columns + column);
      }
    }
  }
}

}  // namespace

std::vector<int64_t> MappedTensor::shape() const {
  if (parameter->shape.sizes().size() == 1) return {rows};
  if (is_transposed) return {parameter->shape.columns(), rows};
  return {rows, parameter->shape.columns()};
}

std::vector<float> MappedTensor::extract(std::span<const float> ours) const {
  std::vector<float> theirs(rows * parameter->shape.columns());
  for_each_element(*this, [&](int64_t our, int64_t their) { theirs[their] = ours[our]; });
  return theirs;
}

void MappedTensor::insert(std::span<const float> theirs, std::span<float> ours) const {
  for_each_element(*this, [&](int64_t our, int64_t their) { ours[our] = theirs[their]; });
}

std::vector<MappedTensor> map_tensors(const ModelConfig& config, const Parameters& parameters) {
  std::map<std::string, const Parameter*> by_name;
  for (const Parameter* parameter : parameters.trained_and_frozen())
    by_name[parameter->name] = parameter;
  const HParams hparams(config.hparams);
  std::vector<Module> modules =
      config.model == "gpt2" ? gpt2_modules(hparams) : llama_modules(hparams);
  modules.push_back({"lm_head", "head"});

  std::vector<MappedTensor> tensors;
  for (const Module& module : modules) {
    const auto add = [&](const char* kind, const std::string& ending, const Module& layout) {
      const auto found = by_name.find(module.ours + ending);
      if (found == by_name.end()) return;
      const Parameter* parameter = found->second;
      tensors.push_back({module.theirs, kind, parameter, layout.first_row,
                         layout.rows > 0 ? layout.rows : parameter->shape.rows(), layout.rotation,
                         layout.is_transposed});
    };
    add("weight", "/weight", module);
    add("weight", "/gain", module);
    add("bias", "/bias", module);
    add("lora_A.weight", module.part + "/lora_a", {});
    add("lora_B.weight", module.part + "/lora_b", {.rotation = module.rotation});
  }
  return tensors;
}

}  // namespace ringtrain
