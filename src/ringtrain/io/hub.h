#pragma once

#include <array>
#include <string>

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"

/// Models in Hugging Face's layout: in a folder, in the cache that transformers uses too, or on the
/// hub.
namespace ringtrain {

inline constexpr const char* weights_file = "model.safetensors";
inline constexpr const char* weights_index_file = "model.safetensors.index.json";
/// Only the first must be there.
inline constexpr std::array tokenizer_files{"tokenizer.json", "tokenizer_config.json",
                                            "special_tokens_map.json", "generation_config.json",
                                            "chat_template.jinja"};

enum class ModelFiles : uint8_t { tokenizer, all };

Path hub_cache();

/// The folder of `model`, which is a folder itself or a name in the cache. It never uses the
/// network. `flag` is what the user gave the name to.
Path find_model(const std::string& flag, const std::string& model, ModelFiles wanted);

/// Fetches into the cache whatever find_model() would miss there. It honours HF_HOME, HF_HUB_CACHE,
/// HF_ENDPOINT, HF_HUB_OFFLINE and HF_TOKEN.
void download_model(const std::string& model, ModelFiles wanted, Log& log);

/// The names of the files that hold the weights of the model in `folder`.
std::vector<std::string> weight_files_in(const Path& folder);

}  // namespace ringtrain
