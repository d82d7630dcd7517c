#pragma once

#include <functional>
#include <optional>

#include "ringtrain/data/problems/label_array.h"

namespace ringtrain {

/// An array of images in a user's HDF5 file, and the array of their labels.
class LabelledImages {
 public:
  enum class Labels : uint8_t { needed, ignored };
  struct Image {
    std::span<const float> pixels;   ///< [height, width, channels]
    int32_t label = 0;               ///< For classes
    std::span<const float> targets;  ///< For the other kinds
  };

  /// Finds the two by their names, among the arrays that have one of the words in `split` there
  /// (the first that any has). An empty word stands for a name that says nothing of its split.
  static std::optional<LabelledImages> find(const Hdf5File& file,
                                            const std::vector<std::string>& split,
                                            Labels wanted = Labels::needed);

  /// Absent if they are ignored.
  const std::optional<LabelArray>& labels() const { return labels_; }
  /// Reads both arrays, to learn the number of classes and whether the pixels fit in bytes.
  ImageFeatures survey(TargetKind kind) const;
  void for_each(TargetKind kind, const std::function<void(const Image&)>& use) const;

  std::string describe() const;
  int64_t size() const { return images_.shape.rows(); }

 private:
  LabelledImages(const Hdf5File& file, std::string images, const std::string& labels);

  [[noreturn]] void reject(const std::string& array, const std::string& cause) const;

  const Hdf5File* file_;
  std::string images_name_;
  NumberArray images_;
  std::optional<LabelArray> labels_;
  ImageFeatures features_;
  bool channels_first_ = false;
};

}  // namespace ringtrain
