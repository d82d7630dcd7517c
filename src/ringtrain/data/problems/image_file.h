#pragma once

#include <functional>

#include "ringtrain/core/log.h"
#include "ringtrain/data/problems/datagen_settings.h"

namespace ringtrain {

/// Gives the images of an HDF5 or an IDX file in batches, with every label 0. Refuses images that a
/// model with these features cannot take.
void read_image_file(const Path& path, const ArraySelection& selection,
                     const ImageFeatures& features, int64_t batch_size, Log& log,
                     const std::function<void(const ImageExamples&)>& use);

}  // namespace ringtrain
