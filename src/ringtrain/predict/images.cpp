#include "ringtrain/predict/images.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "ringtrain/data/problems/image_file.h"
#include "ringtrain/predict/lines.h"

namespace ringtrain {
namespace {

/// The values, or the numbers of the labels that are more likely than not, with spaces between.
std::string line_of(std::span<const float> values, TargetKind kind) {
  std::vector<std::string> words;
  for (size_t output = 0; output < values.size(); ++output) {
    if (kind != TargetKind::multi_label) {
      std::array<char, 32> digits{};  // The fewest that read back as the same float
      words.emplace_back(
          digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), values[output]).ptr);
    } else if (values[output] > 0.5F) {
      words.push_back(concat(output));
    }
  }
  return join(words, " ");
}

/// One line of output for each image of a batch.
std::vector<std::string> predict_batch(Replica& replica, const ImageExamples& images,
                                       RunningTotals& totals) {
  const Predictions predicted = replica.predict(images, totals);
  std::vector<std::string> lines;
  lines.reserve(images.ids.size());
  for (const int32_t label : predicted.classes) lines.push_back(concat(label));
  const std::span values = predicted.values;
  const size_t outputs = values.size() / images.ids.size();
  for (size_t first = 0; first < values.size(); first += outputs) {
    lines.push_back(line_of(values.subspan(first, outputs), images.features.target_kind));
  }
  return lines;
}

}  // namespace

// Every rank reads the whole file, which costs little next to the model, and takes every nth batch.
void predict_images(Replica& replica, const ImageFeatures& features, const DecodeSettings& settings,
                    int64_t batch_size, PredictionOutput& output, Communicator& communicator,
                    Log& log) {
  std::vector<std::string> own;
  communicator.together("classifying the images", [&] {
    if (settings.from_file.empty()) {
      refuse("this model takes images. Give an HDF5 or IDX file of them as --decode_from_file.");
    }
    RunningTotals totals(replica.backend());
    int64_t batch = 0;
    read_image_file(settings.from_file, settings.arrays, features, batch_size, log,
                    [&](const ImageExamples& images) {
                      communicator.keep_alive();
                      if (batch++ % communicator.size() != communicator.rank()) return;
                      std::ranges::move(predict_batch(replica, images, totals),
                                        std::back_inserter(own));
                    });
  });
  output.add(gather_round_robin(own, batch_size, communicator));
}

}  // namespace ringtrain
