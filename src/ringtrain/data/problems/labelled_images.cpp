#include "ringtrain/data/problems/labelled_images.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ringtrain/core/error.h"
#include "ringtrain/data/dataset_format.h"

namespace ringtrain {
namespace {

using Words = std::set<std::string>;

/// "train/X_images" has train, x and images.
Words words_of(const std::string& name) {
  std::string spaced = lower_case(name);
  std::ranges::replace_if(spaced, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  const std::vector<std::string> words = split(spaced, ' ');
  return {words.begin(), words.end()};
}

bool has_any(const Words& words, const Words& wanted) {
  return std::ranges::any_of(wanted, [&](const std::string& word) { return words.contains(word); });
}

bool is_in_split(const Words& words, const std::string& split) {
  if (!split.empty()) return words.contains(split);
  return !has_any(words, {"train", "training", "dev", "val", "valid", "validation", "test"});
}

}  // namespace

std::optional<LabelledImages> LabelledImages::find(const Hdf5File& file,
                                                   const std::vector<std::string>& split,
                                                   Labels wanted) {
  const std::vector<std::string> arrays = file.arrays_in("");
  for (const std::string& word : split) {
    std::vector<std::string> images;
    std::vector<std::string> labels;
    for (const std::string& name : arrays) {
      const Words words = words_of(name);
      if (!is_in_split(words, word) || has_any(words, {"names", "name", "ids", "mean", "std"}))
        continue;
      if (has_any(words, {"labels", "label", "y", "targets", "target"})) {
        labels.push_back(name);
      } else if (has_any(words,
                         {"images", "image", "imgs", "img", "x", "data", "inputs", "features"})) {
        images.push_back(name);
      }
    }
    if (images.empty() && labels.empty()) continue;
    if (wanted == Labels::ignored) labels = {""};
    if (images.size() == 1 && labels.size() == 1) return LabelledImages(file, images[0], labels[0]);
    refuse("cannot tell which arrays of ", file.path().string(), " to use: it has ",
           join(arrays, ", "),
           ". Name one 'images' and one 'labels', in groups 'train' and 'dev' if it has both.");
  }
  return std::nullopt;
}

LabelledImages::LabelledImages(const Hdf5File& file, std::string images, const std::string& labels)
    : file_(&file), images_name_(std::move(images)), images_(file.describe_numbers(images_name_)) {
  const Shape& shape = images_.shape;
  const size_t axes = shape.sizes().size();
  if (axes < 3) {
    reject(images_name_,
           concat("it is ", shape,
                  ". Reshape it to [images, height, width], with channels last if it has any"));
  }
  if (!labels.empty()) labels_.emplace(file, labels);
  const Shape label_shape = labels_ ? labels_->shape() : Shape{shape.rows()};
  if (label_shape.rows() != shape.rows() || label_shape.sizes().size() > 2 ||
      label_shape.columns() == 0) {
    reject(labels, concat("it is ", label_shape, ", but ", images_name_, " is ", shape,
                          ". Give each image one label, or one row of targets"));
  }
  constexpr int64_t max_colours = 4;
  channels_first_ = axes == 4 && shape[1] <= max_colours && shape[3] > max_colours;
  features_ = channels_first_ ? ImageFeatures{shape[2], shape[3], shape[1]}
                              : ImageFeatures{shape[1], shape[2], axes == 4 ? shape[3] : 1};
  // For one column of class numbers, survey() raises this.
  features_.classes = label_shape.columns();
  if (const auto fault = fault_in(features_)) reject(images_name_, *fault);
}

ImageFeatures LabelledImages::survey(TargetKind kind) const {
  ImageFeatures found = features_;
  found.floats = !images_.integers;
  found.target_kind = kind;
  for_each(kind, [&](const Image& image) {
    found.classes = std::max<int64_t>(found.classes, image.label + 1);
    found.floats = found.floats || std::ranges::any_of(image.pixels, [](float pixel) {
                     return pixel < 0 || pixel > 255;
                   });
  });
  return found;
}

void LabelledImages::for_each(TargetKind kind, const std::function<void(const Image&)>& use) const {
  // Whole chunks at a time if they fit, since each read unpacks every chunk that it touches.
  constexpr int64_t default_values = 1 << 20;
  constexpr int64_t max_values = 1 << 26;
  const int64_t each = images_.shape.columns();
  const int64_t widest = std::max(each, features_.classes);
  const int64_t chunks = std::max<int64_t>(default_values / widest / images_.chunk_rows, 1);
  const int64_t rows = std::min(chunks * images_.chunk_rows, max_values / widest);
  const int64_t outputs = kind == TargetKind::classes ? 0 : features_.classes;
  std::vector<float> values;
  std::vector<float> turned(each);
  for (int64_t first = 0; first < size(); first += rows) {
    const int64_t count = std::min(rows, size() - first);
    values.resize(count * each);
    file_->read_converted(images_name_, first,
                          as_array(values).reshaped(images_.shape.with_rows(count)));
    std::vector<int32_t> labels(count);
    std::vector<float> targets(count * outputs);
    if (labels_ && outputs == 0) labels = labels_->read_classes(first, count);
    if (labels_ && outputs > 0) targets = labels_->read_targets(kind, first, count);
    for (int64_t row = 0; row < count; ++row) {
      const std::span pixels = std::span(values).subspan(row * each, each);
      if (!std::ranges::all_of(pixels, [](float pixel) { return std::isfinite(pixel); })) {
        reject(images_name_, concat("image ", first + row,
                                    " has a value that is not finite. Mend it or leave it out"));
      }
      const int64_t channels = features_.channels;
      for (int64_t at = 0; channels_first_ && at < each; ++at) {
        turned[at] = pixels[at % channels * (each / channels) + at / channels];
      }
      use({channels_first_ ? turned : pixels, labels[row],
           std::span(targets).subspan(row * outputs, outputs)});
    }
  }
}

std::string LabelledImages::describe() const {
  return concat(images_name_, ' ', images_.shape, channels_first_ ? " (channels first)" : "",
                labels_ ? " and " + labels_->name() : "", " in ", file_->path().string());
}

void LabelledImages::reject(const std::string& array, const std::string& cause) const {
  refuse("cannot use ", array, " in ", file_->path().string(), ": ", cause, '.');
}

}  // namespace ringtrain
