#include "ringtrain/data/problems/array_problem.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/data/problems/labelled_images.h"

namespace ringtrain {
namespace {

constexpr int64_t held_out_period = 20;

LabelledImages required(const std::optional<LabelledImages>& found, const Hdf5File& file) {
  if (found) return *found;
  const std::string arrays = join(file.arrays_in(""), ", ");
  refuse(file.path().string(), " has ", arrays.empty() ? "no arrays" : arrays,
         ". It needs one named 'images' and one named 'labels'.");
}

ImageFeatures features_of(const LabelledImages& train, const std::optional<LabelledImages>& dev) {
  ImageFeatures features = train.survey();
  if (dev) {
    const ImageFeatures other = dev->survey();
    if (std::tie(other.height, other.width, other.channels) !=
        std::tie(features.height, features.width, features.channels)) {
      refuse("the images differ in size: ", train.describe(), ", but ", dev->describe(), '.');
    }
    if (other.floats != features.floats) {
      refuse("one of these holds bytes, which are divided by 255, and the other does not: ",
             train.describe(), "; ", dev->describe(), ". Save both in one way.");
    }
    features.classes = std::max(features.classes, other.classes);
  }
  if (features.classes < 2) refuse("every label is 0. A classifier needs two classes or more.");
  return features;
}

void generate(const DatagenSettings& settings, DatasetWriter& writer, Log& log) {
  if (settings.train_images.empty()) refuse("image_hdf5 needs --train_images, an HDF5 file.");
  const Hdf5File file = Hdf5File::open(settings.train_images);
  const Hdf5File dev_file =
      Hdf5File::open(settings.dev_images.empty() ? settings.train_images : settings.dev_images);
  const LabelledImages train =
      required(LabelledImages::find(file, {"train", "training", ""}), file);
  std::vector<std::string> dev_words{"dev", "val", "valid", "validation", "test"};
  if (!settings.dev_images.empty()) dev_words.emplace_back("");
  std::optional<LabelledImages> dev = LabelledImages::find(dev_file, dev_words);
  if (!settings.dev_images.empty()) dev = required(dev, dev_file);

  const ImageFeatures features = features_of(train, dev);
  log.info("training on ", train.describe(), ", with ", features.classes, " classes");
  log.info(dev ? "evaluating on " + dev->describe()
               : concat("without --dev_images, one image in ", held_out_period,
                        " is held out for evaluation"));
  writer.start(features);
  float largest = 0;
  const auto add = [&](SplitName split, std::span<const float> pixels, int32_t label) {
    if (!features.floats)
      return writer.add_image(split, std::vector<uint8_t>(pixels.begin(), pixels.end()), label);
    for (const float pixel : pixels) largest = std::max(largest, std::abs(pixel));
    writer.add_image(split, pixels, label);
  };
  int64_t index = 0;
  train.for_each([&](std::span<const float> pixels, int32_t label) {
    // At another place in each period, or labels that take turns would leave dev a few classes.
    const bool held_out =
        !dev && index % held_out_period == index / held_out_period % held_out_period;
    add(held_out ? SplitName::dev : SplitName::train, pixels, label);
    ++index;
  });
  if (dev) dev->for_each([&](auto pixels, int32_t label) { add(SplitName::dev, pixels, label); });
  constexpr float max_when_scaled = 32;
  if (largest > max_when_scaled) {
    log.warn("the pixels reach ", largest,
             ", and are used as they are. Models learn best from values near 1: scale them, or "
             "save them as uint8.");
  }
}

}  // namespace

Problem array_problem() {
  return {
      "Your own images and labels, from an HDF5 file", {"train_images", "dev_images"}, generate};
}

}  // namespace ringtrain
