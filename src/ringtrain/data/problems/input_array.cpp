#include "ringtrain/data/problems/input_array.h"

#include "ringtrain/core/error.h"

namespace ringtrain {

ArrayFile::ArrayFile(Path path) : path_(std::move(path)), names_{""} {
  if (std::error_code unreadable; is_other(path_, unreadable))
    refuse(path_.string(), " is read more than once, so it must be a file and not a pipe.");
  if (!Hdf5File::is_one(path_)) {
    const IdxReader check(path_);
    return;
  }
  hdf5_ = std::make_shared<const Hdf5File>(Hdf5File::open(path_));
  names_ = hdf5_->arrays_in("");
}

InputArray::InputArray(ArrayFile file, std::string name)
    : file_(std::move(file)), name_(std::move(name)) {
  if (file_.hdf5() != nullptr) {
    type_ = file_.hdf5()->describe_numbers(name_);
    return;
  }
  idx_ = std::make_unique<IdxReader>(file_.path());
  type_ = {.shape = Shape(idx_->sizes()),
           .integers = idx_->type() < IdxReader::Type::fp32,
           .bytes = idx_->type() == IdxReader::Type::uint8};
}

std::string InputArray::describe() const {
  return concat(name_, name_.empty() ? "" : " in ", file_.path().string());
}

void InputArray::read(int64_t first_row, const Tensor& rows) const {
  if (!idx_) return file_.hdf5()->read_converted(name_, first_row, rows);
  if (first_row < next_row_) {
    idx_ = std::make_unique<IdxReader>(file_.path());
    next_row_ = 0;
  }
  for (; next_row_ < first_row; ++next_row_) idx_->next();
  const int64_t each = shape().columns();
  for (int64_t at = 0; at < rows.elements(); at += each, ++next_row_) {
    rows.dtype() == DType::fp32 ? idx_->next(std::span(rows.data<float>() + at, each))
                                : idx_->next(std::span(rows.data<double>() + at, each));
  }
  if (next_row_ == shape().rows()) idx_->finish();
}

void InputArray::reject(const std::string& cause) const {
  refuse("cannot use ", describe(), ": ", cause, '.');
}

}  // namespace ringtrain
