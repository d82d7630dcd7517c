#pragma once

#include "ringtrain/io/hdf5.h"
#include "ringtrain/nn/examples.h"

namespace ringtrain {

/// The array of a user's HDF5 file that has one row of labels or targets per image.
class LabelArray {
 public:
  struct Guess {
    TargetKind kind = TargetKind::classes;
    std::string reason;  ///< Completes "because ..."
  };

  LabelArray(const Hdf5File& file, std::string name);

  const std::string& name() const { return name_; }
  const Shape& shape() const { return shape_; }

  /// Reads the whole array, and gives the first kind in TargetKind's order that all its rows fit.
  Guess guess_kind() const;
  /// One class per row, from a column of whole numbers or from one-hot rows.
  std::vector<int32_t> read_classes(int64_t first, int64_t count) const;
  /// [count, columns], for regression or multi_label.
  std::vector<float> read_targets(TargetKind kind, int64_t first, int64_t count) const;

 private:
  /// Refuses values that are not finite.
  std::vector<double> read(int64_t first, int64_t count) const;
  [[noreturn]] void reject(const std::string& cause) const;

  const Hdf5File* file_;
  std::string name_;
  Shape shape_;
};

}  // namespace ringtrain
