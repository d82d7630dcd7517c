#include "ringtrain/data/problems/image_file.h"

#include <utility>

#include "ringtrain/core/error.h"
#include "ringtrain/data/problems/array_search.h"

namespace ringtrain {
namespace {

void check_fit(const Path& path, ImageFeatures found, const ImageFeatures& wanted) {
  const auto describe = [](const ImageFeatures& image) {
    return concat(image.height, 'x', image.width, 'x', image.channels,
                  image.floats ? " floats" : " bytes");
  };
  found.classes = wanted.classes;
  found.target_kind = wanted.target_kind;
  if (found == wanted) return;
  refuse(path.string(), " has images of ", describe(found), ", but the model was trained on ",
         describe(wanted), ". Convert them to that.");
}

}  // namespace

void read_image_file(const Path& path, const ArraySelection& selection,
                     const ImageFeatures& features, int64_t batch_size, Log& log,
                     const std::function<void(const ImageExamples&)>& use) {
  const LabelledImages images = find_images(path, selection);
  check_fit(path, images.survey(features.target_kind), features);
  log.info("reading ", images.describe());
  ImageExamples batch{features};
  images.for_each(features.target_kind, [&](const LabelledImages::Image& image) {
    if (features.floats) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(image.pixels.data());
      batch.pixels.insert(batch.pixels.end(), bytes, bytes + image.pixels.size_bytes());
    } else {
      batch.pixels.insert(batch.pixels.end(), image.pixels.begin(), image.pixels.end());
    }
    batch.ids.push_back(0);
    if (features.target_kind == TargetKind::classes) {
      batch.labels.push_back(0);
    } else {
      batch.targets.resize(batch.ids.size() * features.classes);
    }
    if (std::ssize(batch.ids) == batch_size) use(std::exchange(batch, {features}));
  });
  if (!batch.ids.empty()) use(batch);
}

}  // namespace ringtrain
