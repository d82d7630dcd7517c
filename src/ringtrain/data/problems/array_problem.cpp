#include "ringtrain/data/problems/array_problem.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/data/problems/array_search.h"

namespace ringtrain {
namespace {

constexpr int64_t held_out_period = 20;

TargetKind choose_kind(const LabelledImages& train, const std::optional<LabelledImages>& dev,
                       Log& log) {
  LabelArray::Guess guess = train.labels()->guess_kind();
  if (dev)
    guess = std::ranges::max(guess, dev->labels()->guess_kind(), {}, &LabelArray::Guess::kind);
  log.info("chose --target_kind=", name_of(guess.kind), ", because ", guess.reason);
  return guess.kind;
}

std::string describe_targets(const ImageFeatures& features) {
  if (features.target_kind == TargetKind::classes) return concat(features.classes, " classes");
  const bool regression = features.target_kind == TargetKind::regression;
  return counted(features.classes, regression ? "regression target" : "label") + " per image";
}

float largest_magnitude(std::span<const float> values, float so_far) {
  for (const float value : values) so_far = std::max(so_far, std::abs(value));
  return so_far;
}

void warn_if_unscaled(float largest_pixel, float largest_target, Log& log) {
  constexpr float max_when_scaled = 32;
  if (largest_pixel > max_when_scaled) {
    log.warn("the pixels reach ", largest_pixel,
             ", and are used as they are. Models learn best from values near 1: scale them, or "
             "save them as uint8.");
  }
  if (largest_target > max_when_scaled) {
    log.warn("the targets reach ", largest_target,
             ", and are used as they are. Models learn best from values near 1: subtract each "
             "column's mean, and divide by its standard deviation.");
  }
}

void generate(const DatagenSettings& settings, DatasetWriter& writer, Log& log) {
  if (settings.train_images.empty())
    refuse("image_hdf5 needs --train_images, an HDF5 or IDX file.");
  const ImageSplits splits = find_splits(settings);
  const auto& [train, dev] = splits;
  const TargetKind kind =
      settings.target_kind ? *settings.target_kind : choose_kind(train, dev, log);
  const ImageFeatures features = features_of(splits, kind);
  if (kind == TargetKind::classes && features.classes < 2) {
    refuse("every label is 0. A classifier needs two classes or more.");
  }
  log.info("training on ", train.describe(), ", for ", describe_targets(features));
  log.info(dev ? "evaluating on " + dev->describe()
               : concat("without --dev_images, one image in ", held_out_period,
                        " is held out for evaluation"));
  write_images(splits, features, writer, log);
}

}  // namespace

ImageFeatures features_of(const ImageSplits& splits, TargetKind kind) {
  const auto& [train, dev] = splits;
  ImageFeatures features = train.survey(kind);
  if (dev) {
    const ImageFeatures other = dev->survey(kind);
    if (std::tie(other.height, other.width, other.channels) !=
        std::tie(features.height, features.width, features.channels)) {
      refuse("the images differ in size: ", train.describe(), ", but ", dev->describe(), '.');
    }
    if (other.floats != features.floats) {
      refuse("one of these holds bytes, which are divided by 255, and the other does not: ",
             train.describe(), "; ", dev->describe(), ". Save both in one way.");
    }
    if (kind != TargetKind::classes && other.classes != features.classes) {
      refuse("the training images have ", describe_targets(features), ", but the dev images have ",
             other.classes, ". Give both the same columns.");
    }
    features.classes = std::max(features.classes, other.classes);
  }
  return features;
}

void write_images(const ImageSplits& splits, const ImageFeatures& features, DatasetWriter& writer,
                  Log& log) {
  const LabelledImages& train = splits.train;
  const std::optional<LabelledImages>& dev = splits.dev;
  const TargetKind kind = features.target_kind;
  writer.start(features);
  float largest_pixel = 0;
  float largest_target = 0;
  const auto add = [&](SplitName split, const LabelledImages::Image& image) {
    const auto add_pixels = [&](const auto& pixels) {
      if (kind == TargetKind::classes) return writer.add_image(split, pixels, image.label);
      writer.add_image(split, pixels, image.targets);
    };
    largest_target = largest_magnitude(image.targets, largest_target);
    if (!features.floats)
      return add_pixels(std::vector<uint8_t>(image.pixels.begin(), image.pixels.end()));
    largest_pixel = largest_magnitude(image.pixels, largest_pixel);
    add_pixels(image.pixels);
  };
  int64_t index = 0;
  train.for_each(kind, [&](const LabelledImages::Image& image) {
    // At another place in each period, or labels that take turns would leave dev a few classes.
    const bool held_out =
        !dev && index % held_out_period == index / held_out_period % held_out_period;
    add(held_out ? SplitName::dev : SplitName::train, image);
    ++index;
  });
  if (dev) dev->for_each(kind, [&](const auto& image) { add(SplitName::dev, image); });
  warn_if_unscaled(largest_pixel, largest_target, log);
}

Problem array_problem() {
  return {"Your own images and labels, from HDF5 or IDX files",
          {"train_images", "dev_images", "target_kind", "train_labels", "dev_labels", "images_name",
           "labels_name", "image_shape"},
          generate};
}

}  // namespace ringtrain
