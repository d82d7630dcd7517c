#include "ringtrain/data/problems/datagen_settings.h"

#include <array>

#include "ringtrain/core/text.h"

namespace ringtrain {

std::vector<std::pair<std::string, Path>> DatagenSettings::raw_files() const {
  return {{"train_source", train_source}, {"train_target", train_target},
          {"dev_source", dev_source},     {"dev_target", dev_target},
          {"train_text", train_text},     {"dev_text", dev_text},
          {"train_images", train_images}, {"dev_images", dev_images},
          {"train_labels", train_labels}, {"dev_labels", dev_labels}};
}

std::vector<std::pair<std::string, std::string>> DatagenSettings::given() const {
  std::vector<std::string> sizes;
  sizes.reserve(arrays.image_shape.size());
  for (const int64_t size : arrays.image_shape) sizes.push_back(concat(size));
  std::vector<std::pair<std::string, std::string>> flags{
      {"tmp_dir", tmp_dir},
      {"download", download ? "true" : ""},
      {"mirror", mirror},
      {"vocab_size", vocab_size == 0 ? "" : concat(vocab_size)},
      {"tokenizer", tokenizer},
      {"encoding", encoding},
      {"target_kind", target_kind ? concat(name_of(*target_kind)) : ""},
      {"input_format",
       input_format ? input_format_names.at(static_cast<size_t>(*input_format)) : ""},
      {"text_field", text.field},
      {"source_field", source.field},
      {"target_field", target.field},
      {"text_column", text.column},
      {"source_column", source.column},
      {"target_column", target.column},
      {"images_name", arrays.images_name},
      {"labels_name", arrays.labels_name},
      {"image_shape", join(sizes, ",")}};
  for (const auto& [flag, path] : raw_files()) flags.emplace_back(flag, path);
  std::erase_if(flags, [](const auto& flag) { return flag.second.empty(); });
  return flags;
}

}  // namespace ringtrain
