#include "ringtrain/data/dataset_format.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/error.h"
#include "ringtrain/io/checksum.h"

namespace ringtrain {
namespace {

std::optional<std::string> outside(const char* kind, const std::vector<int32_t>& values,
                                   int64_t least, int64_t end) {
  const auto found =
      std::ranges::find_if(values, [&](int32_t value) { return value < least || value >= end; });
  if (found == values.end()) return std::nullopt;
  return concat("the ", kind, ' ', *found, " is outside ", least, " to ", end - 1);
}

std::optional<std::string> invalid_target(const ImageExamples& images) {
  const bool multi_label = images.features.target_kind == TargetKind::multi_label;
  for (const float target : images.targets) {
    if (!std::isfinite(target)) return concat("the target ", target, " is not finite");
    if (multi_label && (target < 0 || target > 1)) {
      return concat("the multi-label target ", target, " is outside 0 to 1");
    }
  }
  return std::nullopt;
}

/// Zero for classes.
int64_t targets_per_image(const ImageFeatures& features) {
  return features.target_kind == TargetKind::classes ? 0 : features.classes;
}

}  // namespace

void refuse_as_damaged(const Hdf5File& file, const std::string& cause) {
  refuse(file.path().string(), " is damaged: ", cause, ".");
}

void write_special_tokens(Hdf5File& file, const SpecialTokens& special) {
  if (special == SpecialTokens()) return;
  file.set_integer("start_token", special.start);
  file.set_integer("end_token", special.end);
}

SpecialTokens read_special_tokens(const Hdf5File& file) {
  if (!file.has_attribute("end_token")) return {};
  const auto token = [&](const std::string& name) {
    const int64_t id = file.integer(name);
    if (id < 0 || id >= file.integer("vocabulary_size")) {
      refuse_as_damaged(file, concat("its ", name, " is not in its vocabulary"));
    }
    return static_cast<int32_t>(id);
  };
  return {.start = token("start_token"), .end = token("end_token"), .first_in_text = 0};
}

int64_t dataset_version_for(const Features& features, const SpecialTokens& special) {
  if (has_documents(features) || special != SpecialTokens()) return 3;
  return target_kind_of(features) == TargetKind::classes ? 1 : 2;
}

void write_features(Hdf5File& file, const Features& features) {
  if (const auto* image = std::get_if<ImageFeatures>(&features)) {
    file.set_text("kind", "image");
    file.set_integer("height", image->height);
    file.set_integer("width", image->width);
    file.set_integer("channels", image->channels);
    file.set_integer("classes", image->classes);
    if (image->floats) file.set_integer("floats", 1);
    if (image->target_kind != TargetKind::classes) {
      file.set_text("target_kind", name_of(image->target_kind));
    }
  } else {
    const auto& text = std::get<TextFeatures>(features);
    file.set_text("kind", text.has_documents ? "documents" : "text");
    file.set_integer("vocabulary_size", text.vocabulary_size);
    file.set_integer("has_inputs", text.has_inputs ? 1 : 0);
  }
}

Features read_features(const Hdf5File& file) {
  if (file.text("kind") == "image") {
    ImageFeatures image{file.integer("height"), file.integer("width"), file.integer("channels"),
                        file.integer("classes"), file.has_attribute("floats")};
    if (file.has_attribute("target_kind")) {
      image.target_kind = target_kind_named(file.text("target_kind"));
    }
    return image;
  }
  return TextFeatures{file.integer("vocabulary_size"), file.integer("has_inputs") != 0,
                      file.text("kind") == "documents"};
}

TargetKind target_kind_named(const std::string& name) {
  const auto* found = std::ranges::find(target_kind_names, name);
  if (found == target_kind_names.end()) refuse("'", name, "' is not a kind of targets.");
  return static_cast<TargetKind>(found - target_kind_names.begin());
}

std::optional<std::string> fault_in(const Features& features) {
  const auto* image = std::get_if<ImageFeatures>(&features);
  const int64_t classes = image ? image->classes : std::get<TextFeatures>(features).vocabulary_size;
  if (classes < 1 || classes > max_classes) {
    return concat(classes, " classes or tokens are outside 1 to ", grouped(max_classes));
  }
  if (image == nullptr) return std::nullopt;
  const double bytes =
      static_cast<double>(image->height) * image->width * image->channels * (image->floats ? 4 : 1);
  if (std::min({image->height, image->width, image->channels}) < 1 || bytes > max_image_bytes) {
    return concat("images of ", image->height, 'x', image->width, 'x', image->channels,
                  " are empty or larger than ", byte_size(max_image_bytes));
  }
  return std::nullopt;
}

int64_t block_size_for(const Features& features) {
  const auto* image = std::get_if<ImageFeatures>(&features);
  if (image == nullptr) return 1024;
  const int64_t bytes = bytes_per_image(*image) + 4 * targets_per_image(*image);
  return std::clamp<int64_t>((256 << 10) / bytes, 1, 1024);
}

int64_t bytes_per_image(const ImageFeatures& features) {
  return features.height * features.width * features.channels * (features.floats ? 4 : 1);
}

Tensor pixels_of(const ImageExamples& images) {
  const ImageFeatures& image = images.features;
  return as_array(images.pixels)
      .view_bytes(0, image.floats ? DType::fp32 : DType::uint8,
                  {targets_of(images).rows.rows(), image.height, image.width, image.channels});
}

TargetArray targets_of(const ImageExamples& images) {
  const int64_t each = targets_per_image(images.features);
  if (each == 0) return {"labels", as_array(images.labels)};
  return {"targets", as_array(images.targets).reshaped({std::ssize(images.targets) / each, each})};
}

Examples no_examples(const Features& features) {
  if (const auto* image = std::get_if<ImageFeatures>(&features)) return ImageExamples{*image};
  return TextExamples{};
}

std::optional<std::string> fault_in(const Examples& block, const Features& features,
                                    const SpecialTokens& special) {
  if (const auto* images = std::get_if<ImageExamples>(&block)) {
    if (auto fault = invalid_target(*images)) return fault;
    return outside("label", images->labels, 0, images->features.classes);
  }
  const auto& text = std::get<TextExamples>(block);
  const int64_t end = std::get<TextFeatures>(features).vocabulary_size;
  if (auto fault = outside("token", text.inputs.tokens, special.first_in_text, end)) return fault;
  return outside("token", text.targets.tokens, special.first_in_text, end);
}

int64_t checksum_of(const Examples& block) {
  Checksum sum;
  const auto add = [&](const auto&... vectors) {
    (sum.add(vectors.data(), as_array(vectors).bytes()), ...);
  };
  if (const auto* images = std::get_if<ImageExamples>(&block)) {
    add(images->pixels, images->labels, images->targets);
  } else {
    const auto& [ids, inputs, targets] = std::get<TextExamples>(block);
    add(inputs.offsets, inputs.tokens, targets.offsets, targets.tokens);
  }
  return static_cast<int64_t>(sum.value());
}

}  // namespace ringtrain
