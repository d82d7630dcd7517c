#pragma once

#include "ringtrain/nn/replica.h"
#include "ringtrain/predict/decoding.h"
#include "ringtrain/predict/output.h"

namespace ringtrain {

/// Writes the predicted class of each image in an HDF5 or IDX file. The ranks share the batches.
void predict_images(Replica& replica, const ImageFeatures& features, const DecodeSettings& settings,
                    int64_t batch_size, PredictionOutput& output, Communicator& communicator,
                    Log& log);

}  // namespace ringtrain
