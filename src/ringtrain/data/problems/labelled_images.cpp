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

LabelledImages::LabelledImages(const Hdf5File& file, std::string images, std::string labels)
    : file_(&file),
      images_name_(std::move(images)),
      labels_name_(std::move(labels)),
      images_(file.describe_numbers(images_name_)),
      labels_(labels_name_.empty() ? NumberArray{{images_.shape.rows()}}
                                   : file.describe_numbers(labels_name_)) {
  const Shape& shape = images_.shape;
  const size_t axes = shape.sizes().size();
  if (axes < 3) {
    reject(images_name_,
           concat("it is ", shape,
                  ". Reshape it to [images, height, width], with channels last if it has any"));
  }
  if (labels_.shape.rows() != shape.rows() || labels_.shape.sizes().size() > 2 ||
      labels_.shape.columns() == 0) {
    reject(labels_name_, concat("it is ", labels_.shape, ", but ", images_name_, " is ", shape,
                                ". Give each image one label"));
  }
  constexpr int64_t max_colours = 4;
  channels_first_ = axes == 4 && shape[1] <= max_colours && shape[3] > max_colours;
  features_ = channels_first_ ? ImageFeatures{shape[2], shape[3], shape[1]}
                              : ImageFeatures{shape[1], shape[2], axes == 4 ? shape[3] : 1};
  // A column of labels is as good as a row, and several columns are one-hot.
  features_.classes = labels_.shape.columns();
  if (const auto fault = fault_in(features_)) reject(images_name_, *fault);
}

ImageFeatures LabelledImages::survey() const {
  ImageFeatures found = features_;
  found.floats = !images_.integers;
  for_each([&](std::span<const float> pixels, int32_t label) {
    found.classes = std::max<int64_t>(found.classes, label + 1);
    found.floats = found.floats || std::ranges::any_of(pixels, [](float pixel) {
                     return pixel < 0 || pixel > 255;
                   });
  });
  return found;
}

void LabelledImages::for_each(
    const std::function<void(std::span<const float>, int32_t)>& use) const {
  // Whole chunks at a time if they fit, since each read unpacks every chunk that it touches.
  constexpr int64_t default_values = 1 << 20;
  constexpr int64_t max_values = 1 << 26;
  const int64_t each = images_.shape.columns();
  const int64_t widest = std::max(each, labels_.shape.columns());
  const int64_t chunks = std::max<int64_t>(default_values / widest / images_.chunk_rows, 1);
  const int64_t rows = std::min(chunks * images_.chunk_rows, max_values / widest);
  std::vector<float> values;
  std::vector<float> turned(each);
  for (int64_t first = 0; first < size(); first += rows) {
    const int64_t count = std::min(rows, size() - first);
    values.resize(count * each);
    file_->read_converted(images_name_, first,
                          as_array(values).reshaped(images_.shape.with_rows(count)));
    const std::vector<int32_t> labels = read_labels(first, count);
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
      use(channels_first_ ? turned : pixels, labels[row]);
    }
  }
}

std::vector<int32_t> LabelledImages::read_labels(int64_t first, int64_t count) const {
  if (labels_name_.empty()) return std::vector<int32_t>(count);
  const int64_t columns = labels_.shape.columns();
  std::vector<double> values(count * columns);
  file_->read_converted(labels_name_, first,
                        as_array(values).reshaped(labels_.shape.with_rows(count)));
  std::vector<int32_t> labels(count);
  for (int64_t row = 0; row < count; ++row) {
    const std::span own = std::span(values).subspan(row * columns, columns);
    const double label =
        columns == 1 ? own[0] : static_cast<double>(std::ranges::find(own, 1) - own.begin());
    if (columns > 1 && (label == columns || std::ranges::count(own, 0) != columns - 1)) {
      reject(labels_name_,
             concat("row ", first + row, " is not one-hot. Give each image one class"));
    }
    if (label < 0 || label >= max_classes || label != std::floor(label)) {
      reject(labels_name_, concat("label ", first + row, " is ", label,
                                  ". Number the classes 0, 1, 2 and so on"));
    }
    labels[row] = static_cast<int32_t>(label);
  }
  return labels;
}

std::string LabelledImages::describe() const {
  return concat(images_name_, ' ', images_.shape, channels_first_ ? " (channels first)" : "",
                " and ", labels_name_, " in ", file_->path().string());
}

void LabelledImages::reject(const std::string& array, const std::string& cause) const {
  refuse("cannot use ", array, " in ", file_->path().string(), ": ", cause, '.');
}

}  // namespace ringtrain
