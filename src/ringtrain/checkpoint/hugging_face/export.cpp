#include "ringtrain/checkpoint/hugging_face/export.h"

#include <algorithm>
#include <iomanip>
#include <set>

#include "ringtrain/checkpoint/hugging_face/pretrained.h"
#include "ringtrain/checkpoint/hugging_face/tensor_names.h"
#include "ringtrain/checkpoint/trained_model.h"
#include "ringtrain/core/foreign_hparams.h"
#include "ringtrain/core/version.h"
#include "ringtrain/io/hub.h"
#include "ringtrain/io/json.h"
#include "ringtrain/io/safetensors.h"
#include "ringtrain/models/language_model.h"
#include "ringtrain/tokenizer/byte_level_bpe.h"

namespace ringtrain {
namespace {

/// Says where an export came from, and marks the folder as one.
constexpr const char* record_file = "ringtrain.json";

bool is_model_file(const std::string& name) {
  return matches_any(
             name,
             "config.json adapter_config.json model.safetensors* adapter_model.safetensors*") ||
         (name.starts_with("model-0") && name.find(".safetensors") != std::string::npos) ||
         std::ranges::count(tokenizer_files, name) > 0;
}

void clear_folder(const Path& folder, const Path& source) {
  if (std::error_code missing; equivalent(folder, source, missing)) {
    refuse("--export_dir is the folder that the model is read from. Give another.");
  }
  make_folder(folder);
  std::vector<Path> stale;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (is_model_file(entry.path().filename())) stale.push_back(entry.path());
  }
  if (!stale.empty() && !exists(folder / record_file)) {
    refuse(folder.string(), " has ", stale[0].filename().string(),
           ", which 'ringtrain export' did not write. Give an empty or a new --export_dir.");
  }
  for (const Path& path : stale) remove(path);
}

ModelConfig::TokenIds token_ids_in(const std::string& vocabulary) {
  if (vocabulary.empty()) return {};
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(vocabulary);
  const SpecialTokens special = tokenizer->special_tokens();
  ModelConfig::TokenIds ids{{"bos_token_id", special.start}, {"eos_token_id", special.end}};
  const auto* bpe = dynamic_cast<const ByteLevelBpe*>(tokenizer.get());
  for (const char* name : {"bos_token", "pad_token"}) {
    const auto id = bpe != nullptr ? bpe->find(bpe->files().special_token(name)) : std::nullopt;
    if (id) ids[concat(name, "_id")] = *id;
  }
  return ids;
}

/// An adapter cannot hold a setting of its base model.
void refuse_other_rope(const RunState& state, Log& log) {
  HParams::Values base;
  try {
    base = Pretrained::find(state.pretrained, /*download=*/false, log).config.hparams;
  } catch (const InputError&) {
    return;  // The base model is not at hand.
  }
  for (const auto& [name, value] : base) {
    if (!name.starts_with("rope_") || state.hparams.values().at(name) == value) continue;
    refuse("the run changed ", name, ", which an adapter cannot record. Leave out --adapter.");
  }
}

class Export {
 public:
  Export(const FoundCheckpoint& found, const ExportSettings& settings, const HParams& hparams,
         const Parameters& parameters)
      : settings_(settings),
        config_{found.state.model, hparams.values()},
        lora_(lora_settings(hparams)),
        tensors_(map_tensors(config_, parameters)),
        weights_(open_weights(found, parameters)) {
    config_.hparams["vocab_size"] = tensors_[0].rows;
  }

  std::string model_config(const std::string& vocabulary) const {
    return config_.json(token_ids_in(vocabulary), settings_.dtype);
  }

  std::string adapter_config(const std::string& base) const {
    std::set<std::string> modules;
    for (const MappedTensor& tensor : tensors_) {
      // Two parts of the name, because GPT-2 has a c_proj in both its attention and its MLP.
      const size_t dot = tensor.module.rfind('.', tensor.module.rfind('.') - 1);
      if (is_lora_adapter(*tensor.parameter)) modules.insert(tensor.module.substr(dot + 1));
    }
    return to_text({{"peft_type", "LORA"},
                    {"task_type", "CAUSAL_LM"},
                    {"base_model_name_or_path", base.empty() ? Json() : Json(base)},
                    {"r", lora_.rank},
                    {"lora_alpha", json_of(config_.hparams.at("lora_alpha"))},
                    {"lora_dropout", json_of(config_.hparams.at("lora_dropout"))},
                    {"target_modules", modules},
                    {"fan_in_fan_out", config_.model == "gpt2"},
                    {"bias", "none"},
                    {"inference_mode", true}},
                   2) +
           '\n';
  }

  void write_weights() const {
    std::vector<TensorToWrite> all;
    for (const MappedTensor& tensor : tensors_) {
      if (is_lora_adapter(*tensor.parameter) != settings_.as_adapter) continue;
      all.push_back({concat(settings_.as_adapter ? "base_model.model." : "", tensor.name()),
                     tensor.shape(), [&] { return values_of(tensor); }});
    }
    if (!settings_.as_adapter) return write_shards(all);
    write_safetensors(settings_.folder / "adapter_model.safetensors", all, settings_.dtype);
  }

 private:
  std::vector<float> values_of(const MappedTensor& tensor) const {
    std::vector<float> values = weights_->read(*tensor.parameter);
    const auto is_its_adapter = [&](const MappedTensor& other) {
      return other.module == tensor.module && other.kind == "lora_A.weight";
    };
    if (const auto a = std::ranges::find_if(tensors_, is_its_adapter);
        a != tensors_.end() && tensor.kind == "weight") {
      merge(weights_->read(*a->parameter), weights_->read(*a[1].parameter),
            std::span(values).subspan(tensor.first_row * tensor.parameter->shape.columns()));
    }
    return tensor.extract(values);
  }

  /// weight += scale * B A. A row's change is summed apart, so that the weight is rounded once.
  void merge(const std::vector<float>& a, const std::vector<float>& b,
             std::span<float> weight) const {
    const size_t rank = lora_.rank;
    const size_t columns = a.size() / rank;
    for (size_t row = 0; row < b.size() / rank; ++row) {
      std::vector<float> change(columns);
      for (size_t inner = 0; inner < rank; ++inner) {
        const float factor = lora_.scale() * b[row * rank + inner];
        for (size_t column = 0; column < columns; ++column)
          change[column] += factor * a[inner * columns + column];
      }
      for (size_t column = 0; column < columns; ++column)
        weight[row * columns + column] += change[column];
    }
  }

  void write_shards(const std::vector<TensorToWrite>& all) const {
    std::vector<std::vector<TensorToWrite>> shards;
    int64_t total = 0;
    int64_t room = 0;
    for (const TensorToWrite& tensor : all) {
      const int64_t bytes = tensor.elements() * static_cast<int64_t>(size_of(settings_.dtype));
      if (bytes > room) {
        shards.emplace_back();
        room = settings_.max_shard_bytes;
      }
      shards.back().push_back(tensor);
      room -= bytes;
      total += bytes;
    }
    if (shards.size() == 1)
      return write_safetensors(settings_.folder / weights_file, all, settings_.dtype);
    Json index{{"metadata", {{"total_size", total}}}};
    for (size_t shard = 0; shard < shards.size(); ++shard) {
      const std::string name = concat("model-", std::setfill('0'), std::setw(5), shard + 1, "-of-",
                                      std::setw(5), shards.size(), ".safetensors");
      write_safetensors(settings_.folder / name, shards[shard], settings_.dtype);
      for (const TensorToWrite& tensor : shards[shard]) index["weight_map"][tensor.name] = name;
    }
    write_file(settings_.folder / weights_index_file, to_text(index, 2) + '\n');
  }

  const ExportSettings& settings_;
  ModelConfig config_;
  LoraSettings lora_;
  std::vector<MappedTensor> tensors_;
  std::unique_ptr<WeightSource> weights_;
};

}  // namespace

void export_model(const FoundCheckpoint& found, const ExportSettings& settings, Log& log) {
  const RunState& state = found.state;
  if (state.model != "gpt2" && state.model != "llama") {
    refuse("transformers has no counterpart of the model ", state.model,
           ". Only gpt2 and llama can be exported; h5py reads the checkpoints of any model.");
  }
  const HParams hparams = complete_hparams(state);
  if (settings.as_adapter && lora_settings(hparams).rank == 0) {
    refuse("--adapter needs a run with LoRA, and this model has no lora_rank. Leave it out.");
  }
  const std::unique_ptr<Model> model = models().at(state.model).make(hparams, state.features);
  const Export exporting(found, settings, hparams, model->parameters());
  const std::string vocabulary = read_vocabulary(found);
  const bool has_tokenizer = TokenizerFiles::are_in(vocabulary);
  if (settings.as_adapter) refuse_other_rope(state, log);
  const std::string config = settings.as_adapter ? exporting.adapter_config(state.pretrained)
                                                 : exporting.model_config(vocabulary);

  clear_folder(settings.folder, found.path);
  write_file(settings.folder / record_file, to_text({{"ringtrain_version", version()},
                                                     {"source", found.path.string()},
                                                     {"step", state.step}},
                                                    2) +
                                                '\n');
  exporting.write_weights();
  if (has_tokenizer) {
    for (const auto& [name, text] : TokenizerFiles::unpack(vocabulary).texts)
      write_file(settings.folder / name, text);
  } else {
    log.warn("the export has no tokenizer, because this model has no tokenizer.json.");
  }
  // Last, because transformers takes a folder with this file to be complete.
  write_file(settings.folder / (settings.as_adapter ? "adapter_config.json" : "config.json"),
             config);
  log.info("exported ", found.path.string(), " in ", name_of(settings.dtype));
}

}  // namespace ringtrain
