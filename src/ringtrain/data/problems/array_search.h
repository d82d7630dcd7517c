#pragma once

#include "ringtrain/data/problems/datagen_settings.h"
#include "ringtrain/data/problems/labelled_images.h"

/// Finds images and labels among the arrays of a user's files: by the names that the user gave, by
/// the usual names, or else as the only array that fits. An unclear choice is refused.
namespace ringtrain {

struct ImageSplits {
  LabelledImages train;
  std::optional<LabelledImages> dev;
};

ImageSplits find_splits(const DatagenSettings& settings);
/// The images to decode, without labels.
LabelledImages find_images(const Path& path, const ArraySelection& selection);

}  // namespace ringtrain
