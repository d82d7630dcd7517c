#include "ringtrain/data/dataset_format.h"

#include <algorithm>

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

}  // namespace

void write_features(Hdf5File& file, const Features& features) {
  if (const auto* image = std::get_if<ImageFeatures>(&features)) {
    file.set_text("kind", "image");
    file.set_integer("height", image->height);
    file.set_integer("width", image->width);
    file.set_integer("channels", image->channels);
    file.set_integer("classes", image->classes);
    if (image->floats) file.set_integer("floats", 1);
  } else {
    const auto& text = std::get<TextFeatures>(features);
    file.set_text("kind", "text");
    file.set_integer("vocabulary_size", text.vocabulary_size);
    file.set_integer("has_inputs", text.has_inputs ? 1 : 0);
  }
}

Features read_features(const Hdf5File& file) {
  if (file.text("kind") == "image") {
    return ImageFeatures{file.integer("height"), file.integer("width"), file.integer("channels"),
                         file.integer("classes"), file.has_attribute("floats")};
  }
  return TextFeatures{file.integer("vocabulary_size"), file.integer("has_inputs") != 0};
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
  return image ? std::clamp<int64_t>((256 << 10) / bytes_per_image(*image), 1, 1024) : 1024;
}

int64_t bytes_per_image(const ImageFeatures& features) {
  return features.height * features.width * features.channels * (features.floats ? 4 : 1);
}

Tensor pixels_of(const ImageExamples& images) {
  const auto& [height, width, channels, classes, floats] = images.features;
  return as_array(images.pixels)
      .view_bytes(0, floats ? DType::fp32 : DType::uint8,
                  {std::ssize(images.labels), height, width, channels});
}

Examples no_examples(const Features& features) {
  if (const auto* image = std::get_if<ImageFeatures>(&features)) return ImageExamples{*image};
  return TextExamples{};
}

std::optional<std::string> fault_in(const Examples& block, const Features& features) {
  if (const auto* images = std::get_if<ImageExamples>(&block)) {
    return outside("label", images->labels, 0, images->features.classes);
  }
  const auto& text = std::get<TextExamples>(block);
  const int64_t end = std::get<TextFeatures>(features).vocabulary_size;
  if (auto fault = outside("token", text.inputs.tokens, end_token, end)) return fault;
  return outside("token", text.targets.tokens, end_token, end);
}

int64_t checksum_of(const Examples& block) {
  Checksum sum;
  const auto add = [&](const auto&... vectors) {
    (sum.add(vectors.data(), as_array(vectors).bytes()), ...);
  };
  if (const auto* images = std::get_if<ImageExamples>(&block)) {
    add(images->pixels, images->labels);
  } else {
    const auto& [ids, inputs, targets] = std::get<TextExamples>(block);
    add(inputs.offsets, inputs.tokens, targets.offsets, targets.tokens);
  }
  return static_cast<int64_t>(sum.value());
}

}  // namespace ringtrain
