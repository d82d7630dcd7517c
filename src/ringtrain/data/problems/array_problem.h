#pragma once

#include "ringtrain/data/problems/array_search.h"
#include "ringtrain/data/problems/problems.h"

namespace ringtrain {

/// Classifies the images in a user's own HDF5 or IDX files.
Problem array_problem();

// The MNIST problems share the building blocks below.

/// Refuses splits that do not fit each other.
ImageFeatures features_of(const ImageSplits& splits, TargetKind kind);
/// Starts the writer. Without a dev split, it holds out some training images.
void write_images(const ImageSplits& splits, const ImageFeatures& features, DatasetWriter& writer,
                  Log& log);

}  // namespace ringtrain
