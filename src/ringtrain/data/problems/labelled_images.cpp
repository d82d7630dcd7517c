#include "ringtrain/data/problems/labelled_images.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/error.h"
#include "ringtrain/data/dataset_format.h"

namespace ringtrain {

LabelledImages::LabelledImages(InputArray images, std::optional<InputArray> labels,
                               std::span<const int64_t> image_shape)
    : images_(std::move(images)) {
  if (size() > max_images)
    images_.reject(concat("it has more than ", grouped(max_images), " images. Use a part of them"));
  const std::vector<int64_t> shape = shape_of_image(image_shape);
  if (labels) labels_.emplace(std::move(*labels), images_);
  constexpr int64_t max_colours = 4;
  channels_first_ = shape.size() == 3 && shape[0] <= max_colours && shape[2] > max_colours;
  features_ = channels_first_ ? ImageFeatures{shape[1], shape[2], shape[0]}
                              : ImageFeatures{shape[0], shape[1], shape.size() == 3 ? shape[2] : 1};
  // For one column of class numbers, survey() raises this.
  features_.classes = labels_ ? labels_->columns() : 1;
  if (const auto fault = fault_in(features_)) images_.reject(*fault);
}

std::vector<int64_t> LabelledImages::shape_of_image(std::span<const int64_t> given) const {
  const Shape& stored = images_.shape();
  if (stored.sizes().size() == 1) {
    images_.reject(concat("it is ", stored, ", with one number per image. ",
                          "Check whether the images and the labels are swapped"));
  }
  if (!given.empty()) {
    if (Shape(given).elements() == stored.columns()) return {given.begin(), given.end()};
    images_.reject(concat("each of its images has ", counted(stored.columns(), "value"),
                          ", but --image_shape gives ", grouped(Shape(given).elements())));
  }
  if (stored.sizes().size() > 2) return {stored.sizes().begin() + 1, stored.sizes().end()};
  const int64_t side = std::llround(std::sqrt(stored.columns()));
  if (side * side == stored.columns()) return {side, side};
  images_.reject(concat("it is ", stored,
                        ", and its rows are not square images. Give their shape, ",
                        "as in --image_shape=32,32,3, or --image_shape=3,32,32 if the channels "
                        "come first"));
}

ImageFeatures LabelledImages::survey(TargetKind kind) const {
  ImageFeatures found = features_;
  found.target_kind = kind;
  const int64_t rows = std::max<int64_t>((1 << 20) / features_.classes, 1);
  for (int64_t first = 0; labels_ && kind == TargetKind::classes && first < size(); first += rows) {
    for (const int32_t label : labels_->read_classes(first, std::min(rows, size() - first)))
      found.classes = std::max<int64_t>(found.classes, label + 1);
  }
  found.floats = !images_.type().integers;
  if (found.floats || images_.type().bytes) return found;
  for_each(kind, [&](const Image& image) {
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
  const int64_t each = images_.shape().columns();
  const int64_t widest = std::max(each, features_.classes);
  const int64_t chunks = std::max<int64_t>(default_values / widest / images_.type().chunk_rows, 1);
  const int64_t rows = std::min(chunks * images_.type().chunk_rows, max_values / widest);
  const int64_t outputs = kind == TargetKind::classes ? 0 : features_.classes;
  std::vector<float> values;
  std::vector<float> turned(each);
  for (int64_t first = 0; first < size(); first += rows) {
    const int64_t count = std::min(rows, size() - first);
    values.resize(count * each);
    images_.read(first, as_array(values).reshaped(images_.shape().with_rows(count)));
    std::vector<int32_t> labels(count);
    std::vector<float> targets(count * outputs);
    if (labels_ && outputs == 0) labels = labels_->read_classes(first, count);
    if (labels_ && outputs > 0) targets = labels_->read_targets(kind, first, count);
    for (int64_t row = 0; row < count; ++row) {
      const std::span pixels = std::span(values).subspan(row * each, each);
      if (!std::ranges::all_of(pixels, [](float pixel) { return std::isfinite(pixel); })) {
        images_.reject(concat("image ", first + row,
                              " has a value that is not finite. Fix it or leave it out"));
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
  return concat(counted(size(), "image"), " of ", features_.height, 'x', features_.width, 'x',
                features_.channels, channels_first_ ? " (stored channels first)" : "", " from ",
                images_.describe(), labels_ ? ", with labels from " + labels_->describe() : "");
}

}  // namespace ringtrain
