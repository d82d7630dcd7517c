#pragma once

#include <functional>
#include <optional>

#include "ringtrain/io/hdf5.h"
#include "ringtrain/nn/examples.h"

namespace ringtrain {

/// An array of images in a user's HDF5 file, and the array of their labels.
class LabelledImages {
 public:
  enum class Labels : uint8_t { needed, ignored };

  /// Finds the two by their names, among the arrays that have one of the words in `split` there
  /// (the first that any has). An empty word stands for a name that says nothing of its split.
  static std::optional<LabelledImages> find(const Hdf5File& file,
                                            const std::vector<std::string>& split,
                                            Labels wanted = Labels::needed);

  /// Reads both arrays, to learn the number of classes and whether the pixels fit in bytes.
  ImageFeatures survey() const;
  /// Calls use(pixels as [height, width, channels], label) for each image.
  void for_each(const std::function<void(std::span<const float>, int32_t)>& use) const;

  std::string describe() const;
  int64_t size() const { return images_.shape.rows(); }

 private:
  LabelledImages(const Hdf5File& file, std::string images, std::string labels);

  std::vector<int32_t> read_labels(int64_t first, int64_t count) const;
  [[noreturn]] void reject(const std::string& array, const std::string& cause) const;

  const Hdf5File* file_;
  std::string images_name_;
  std::string labels_name_;
  NumberArray images_;
  NumberArray labels_;
  ImageFeatures features_;
  bool channels_first_ = false;
};

}  // namespace ringtrain
