#include "ringtrain/data/problems/image_file.h"

#include <fstream>
#include <utility>

#include "ringtrain/core/error.h"
#include "ringtrain/data/problems/idx_reader.h"
#include "ringtrain/data/problems/labelled_images.h"

namespace ringtrain {
namespace {

using UseImage = std::function<void(std::span<const uint8_t> bytes)>;

bool is_hdf5(const Path& path) {
  std::string head(4, ' ');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return head == "\x89HDF";
}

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

void read_hdf5(const Path& path, const ImageFeatures& features, const UseImage& use) {
  const Hdf5File file = Hdf5File::open(path);
  const auto images = LabelledImages::find(file, {"", "test", "dev", "val", "valid", "validation"},
                                           LabelledImages::Labels::ignored);
  if (!images) refuse(path.string(), " needs an array named 'images'.");
  check_fit(path, images->survey(features.target_kind), features);
  images->for_each(features.target_kind, [&](const LabelledImages::Image& image) {
    const std::span<const float> pixels = image.pixels;
    if (features.floats)
      return use({reinterpret_cast<const uint8_t*>(pixels.data()), pixels.size_bytes()});
    use(std::vector<uint8_t>(pixels.begin(), pixels.end()));
  });
}

void read_idx(const Path& path, const ImageFeatures& features, const UseImage& use) {
  IdxReader reader(path, 3);
  check_fit(path, {reader.sizes()[1], reader.sizes()[2], 1}, features);
  for (int64_t index = 0; index < reader.count(); ++index) use(reader.next());
  reader.finish();
}

}  // namespace

void read_image_file(const Path& path, const ImageFeatures& features, int64_t batch_size,
                     const std::function<void(const ImageExamples&)>& use) {
  ImageExamples batch{features};
  (is_hdf5(path) ? read_hdf5 : read_idx)(path, features, [&](std::span<const uint8_t> bytes) {
    batch.pixels.insert(batch.pixels.end(), bytes.begin(), bytes.end());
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
