#pragma once

#include <memory>

#include "ringtrain/data/problems/idx_reader.h"
#include "ringtrain/io/hdf5.h"

namespace ringtrain {

/// A user's HDF5 file, or an IDX file, whose one array has an empty name.
class ArrayFile {
 public:
  explicit ArrayFile(Path path);

  const Path& path() const { return path_; }
  const std::vector<std::string>& names() const { return names_; }
  /// Null for an IDX file.
  const Hdf5File* hdf5() const { return hdf5_.get(); }

 private:
  Path path_;
  std::shared_ptr<const Hdf5File> hdf5_;
  std::vector<std::string> names_;
};

/// An array of numbers in an ArrayFile. It is fastest to read its rows in order.
class InputArray {
 public:
  InputArray(ArrayFile file, std::string name);

  const Shape& shape() const { return type_.shape; }
  const NumberArray& type() const { return type_; }
  /// "train/x in mine.h5", or the path of an IDX file.
  std::string describe() const;

  /// Fills an fp32 or fp64 tensor with as many rows as it has.
  void read(int64_t first_row, const Tensor& rows) const;
  [[noreturn]] void reject(const std::string& cause) const;

 private:
  ArrayFile file_;
  std::string name_;
  NumberArray type_;
  mutable std::unique_ptr<IdxReader> idx_;
  mutable int64_t next_row_ = 0;
};

}  // namespace ringtrain
