#pragma once

#include "ringtrain/data/problems/input_array.h"
#include "ringtrain/nn/examples.h"

namespace ringtrain {

/// A user's array with one label, or one row of targets, per image.
class LabelArray {
 public:
  struct Guess {
    TargetKind kind = TargetKind::classes;
    std::string reason;  ///< Completes "because ..."
  };

  /// Axes of size 1 do not matter. Refuses an array that does not fit these images.
  LabelArray(InputArray array, const InputArray& images);

  std::string describe() const { return array_.describe(); }
  int64_t columns() const { return shape_.columns(); }

  /// Reads the whole array, and gives the first kind in TargetKind's order that all its rows fit.
  Guess guess_kind() const;
  /// One class per row, from a column of whole numbers or from one-hot rows.
  std::vector<int32_t> read_classes(int64_t first, int64_t count) const;
  /// [count, columns], for regression or multi_label.
  std::vector<float> read_targets(TargetKind kind, int64_t first, int64_t count) const;

 private:
  /// Refuses values that are not finite.
  std::vector<double> read(int64_t first, int64_t count) const;

  InputArray array_;
  Shape shape_;                    ///< [images, columns]
  std::vector<double> whole_row_;  ///< All labels, if the array has them in a single row
};

}  // namespace ringtrain
