#include "ringtrain/checkpoint/hugging_face/pretrained.h"

#include <algorithm>
#include <deque>
#include <map>

#include "ringtrain/checkpoint/hugging_face/tensor_names.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/io/hub.h"
#include "ringtrain/io/safetensors.h"
#include "ringtrain/nn/lora.h"
#include "ringtrain/tokenizer/tokenizer_files.h"

namespace ringtrain {
namespace {

ModelConfig read_config(const Path& folder) {
  const Path path = folder / "config.json";
  if (exists(path)) return ModelConfig::parse(read_file(path), path.string());
  refuse(folder.string(), " has no config.json. ",
         exists(folder / "run.json")
             ? "It is a run's folder: give it as --warm_start_from or --output_dir."
         : exists(folder / "adapter_config.json")
             ? "It is a PEFT adapter: merge it into its base model first."
             : "Give a folder that save_pretrained() or 'ringtrain export' has written.");
}

/// A model that was saved without its head has no prefix.
std::string without_prefix(const std::string& name) {
  for (const std::string_view prefix : {"transformer.", "model."}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

/// Older versions of transformers saved their causal masks and RoPE's frequencies.
bool is_constant(const std::string& name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
         name.ends_with("rotary_emb.inv_freq");
}

class PretrainedWeights final : public WeightSource {
 public:
  PretrainedWeights(const Pretrained& model, const Parameters& parameters) : folder_(model.folder) {
    std::map<std::string, Stored> unused = list_tensors();
    const std::vector<MappedTensor> tensors = map_tensors(model.config, parameters);
    if (std::get<bool>(model.config.hparams.at("tie_word_embeddings"))) {
      drop_tied_head(without_prefix(tensors[0].name()), unused);
    }
    for (const MappedTensor& tensor : tensors) {
      if (is_lora_adapter(*tensor.parameter)) continue;
      const auto found = unused.extract(without_prefix(tensor.name()));
      if (!found) refuse_misfit("they lack ", tensor.name());
      const auto& [file, name] = found.mapped();
      file->require_floats(name);
      if (const auto& shape = file->entries().at(name).shape; shape != tensor.shape()) {
        refuse_misfit(name, " is ", shape_text(shape), ", but should be ",
                      shape_text(tensor.shape()));
      }
      parts_[tensor.parameter].emplace_back(tensor, found.mapped());
    }
    if (!unused.empty())
      refuse_misfit("the model has no place for ", printable(unused.begin()->second.name));
  }

  std::vector<float> read(const Parameter& parameter) const override {
    const auto found = parts_.find(&parameter);
    if (found == parts_.end()) return {};
    std::vector<float> values(parameter.shape.elements());
    for (const auto& [tensor, stored] : found->second) tensor.insert(stored.read(), values);
    return values;
  }

 private:
  struct Stored {
    const SafetensorsFile* file;
    std::string name;
    std::vector<float> read() const { return file->read(name); }
  };

  [[noreturn]] void refuse_misfit(const auto&... cause) const {
    refuse("the weights in ", folder_.string(), " do not fit its config.json: ", cause..., ".");
  }

  std::map<std::string, Stored> list_tensors() {
    if (!exists(folder_ / weights_file) && !exists(folder_ / weights_index_file)) {
      refuse(folder_.string(), " has no ", weights_file, ". If it has pytorch_model.bin, load the ",
             "model in transformers and save it again with save_pretrained().");
    }
    std::map<std::string, Stored> tensors;
    for (const std::string& file_name : weight_files_in(folder_)) {
      const SafetensorsFile& file = files_.emplace_back(folder_ / file_name);
      for (const auto& [name, entry] : file.entries()) {
        if (is_constant(name) || tensors.try_emplace(without_prefix(name), &file, name).second)
          continue;
        refuse_misfit("they have ", printable(name), " twice");
      }
    }
    return tensors;
  }

  /// A file may have a tied matrix under either name, or under both.
  void drop_tied_head(const std::string& embedding, std::map<std::string, Stored>& tensors) const {
    const auto head = tensors.extract("lm_head.weight");
    if (!head || tensors.try_emplace(embedding, head.mapped()).second) return;
    if (head.mapped().read() == tensors.at(embedding).read()) return;
    refuse_misfit("tie_word_embeddings is true, but lm_head.weight differs from the embedding");
  }

  Path folder_;
  std::deque<SafetensorsFile> files_;
  std::map<const Parameter*, std::vector<std::pair<MappedTensor, Stored>>> parts_;
};

}  // namespace

Pretrained::Pretrained(Path model_folder)
    : folder(std::move(model_folder)), config(read_config(folder)) {}

Pretrained Pretrained::find(const std::string& name, bool download, Log& log) {
  if (download) {
    // The small files come first, so that a model which we would refuse is not fetched.
    download_model(name, ModelFiles::tokenizer, log);
    read_config(find_model("pretrained", name, ModelFiles::tokenizer));
    download_model(name, ModelFiles::all, log);
  }
  return Pretrained(find_model("pretrained", name, ModelFiles::all));
}

Pretrained Pretrained::find(const std::string& name, bool download, Communicator& communicator,
                            Log& log) {
  const Path folder = ask_first_rank(communicator, "finding the pretrained model", [&] {
    Path found;
    keeping_alive(communicator, [&] { found = find(name, download, log).folder; });
    return found.string();
  });
  std::optional<Pretrained> model;
  communicator.together("reading config.json", [&] { model.emplace(folder); });
  return *model;
}

std::unique_ptr<WeightSource> Pretrained::open_weights(const Parameters& parameters) const {
  return std::make_unique<PretrainedWeights>(*this, parameters);
}

std::string Pretrained::vocabulary() const {
  return exists(folder / tokenizer_files[0]) ? TokenizerFiles::read(folder).pack() : "";
}

}  // namespace ringtrain
