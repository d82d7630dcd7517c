#include "ringtrain/predict/images.h"

#include <algorithm>

#include "ringtrain/data/problems/image_file.h"
#include "ringtrain/predict/lines.h"

namespace ringtrain {
namespace {

/// One line of output for each image of a batch.
std::vector<std::string> predict_batch(Replica& replica, const ImageExamples& images,
                                       RunningTotals& totals) {
  std::vector<std::string> lines;
  for (const int32_t label : replica.evaluate(images, totals)) lines.push_back(concat(label));
  return lines;
}

}  // namespace

// Every rank reads the whole file, which costs little next to the model, and takes every nth batch.
void predict_images(Replica& replica, const ImageFeatures& features, const Path& file,
                    int64_t batch_size, PredictionOutput& output, Communicator& communicator) {
  std::vector<std::string> own;
  communicator.together("classifying the images", [&] {
    if (file.empty()) {
      refuse("this model takes images. Give an HDF5 or IDX file of them as --decode_from_file.");
    }
    RunningTotals totals(replica.backend());
    int64_t batch = 0;
    read_image_file(file, features, batch_size, [&](const ImageExamples& images) {
      communicator.keep_alive();
      if (batch++ % communicator.size() != communicator.rank()) return;
      std::ranges::move(predict_batch(replica, images, totals), std::back_inserter(own));
    });
  });
  output.add(gather_round_robin(own, batch_size, communicator));
}

}  // namespace ringtrain
