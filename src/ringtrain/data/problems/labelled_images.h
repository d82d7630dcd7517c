#pragma once

#include <functional>
#include <optional>

#include "ringtrain/data/problems/label_array.h"

namespace ringtrain {

/// An array of a user's images, and the array of their labels.
class LabelledImages {
 public:
  static constexpr int64_t max_images = int64_t{1} << 32;

  struct Image {
    std::span<const float> pixels;   ///< [height, width, channels]
    int32_t label = 0;               ///< For classes
    std::span<const float> targets;  ///< For the other kinds
  };

  /// `image_shape` replaces the array's own shape for one image. If it is empty, flat rows must be
  /// square images.
  LabelledImages(InputArray images, std::optional<InputArray> labels,
                 std::span<const int64_t> image_shape = {});

  const std::optional<LabelArray>& labels() const { return labels_; }
  /// Reads as much as it takes to learn the number of classes and whether the pixels fit in bytes.
  ImageFeatures survey(TargetKind kind) const;
  void for_each(TargetKind kind, const std::function<void(const Image&)>& use) const;

  std::string describe() const;
  int64_t size() const { return images_.shape().rows(); }

 private:
  std::vector<int64_t> shape_of_image(std::span<const int64_t> given) const;

  InputArray images_;
  std::optional<LabelArray> labels_;
  ImageFeatures features_;
  bool channels_first_ = false;
};

}  // namespace ringtrain
