#include "ringtrain/device/tensor.h"

#include <algorithm>

#include "ringtrain/core/error.h"

namespace ringtrain {

Shape::Shape(std::span<const int64_t> sizes) : axes_(sizes.size()) {
  require(axes_ <= sizes_.size(), "a tensor has at most 4 axes, not ", axes_);
  std::ranges::copy(sizes, sizes_.begin());
  require(std::ranges::min(sizes_) >= 0, "the shape ", *this, " has a negative size");
}

int64_t Shape::columns() const {
  int64_t product = 1;
  for (size_t axis = 1; axis < axes_; ++axis) product *= sizes_[axis];
  return product;
}

Shape Shape::with_rows(int64_t rows) const {
  Shape changed = *this;
  changed.sizes_[0] = rows;
  return changed;
}

Shape Shape::with_last(int64_t size) const {
  Shape changed = *this;
  changed.sizes_[axes_ - 1] = size;
  return changed;
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  stream << '[';
  for (size_t axis = 0; axis < shape.sizes().size(); ++axis) {
    stream << (axis > 0 ? ", " : "") << shape[axis];
  }
  return stream << ']';
}

Tensor Tensor::borrow(const void* data, DType dtype, Shape shape) {
  return {std::shared_ptr<void>(std::shared_ptr<void>(), const_cast<void*>(data)), dtype, shape};
}

Tensor Tensor::with_max_value(int32_t max_value) const {
  Tensor bounded = *this;
  bounded.max_value_ = max_value;
  return bounded;
}

Tensor Tensor::reshaped(Shape shape) const {
  require(shape.elements() == elements(), "cannot reshape ", shape_, " to ", shape);
  return {memory_, dtype_, shape};
}

Tensor Tensor::slice(int64_t offset, Shape shape) const {
  return view_bytes(static_cast<size_t>(offset) * size_of(dtype_), dtype_, shape)
      .with_max_value(max_value_);
}

Tensor Tensor::view_bytes(size_t byte_offset, DType dtype, Shape shape) const {
  const size_t wanted = static_cast<size_t>(shape.elements()) * size_of(dtype);
  require(byte_offset <= bytes() && wanted <= bytes() - byte_offset, "a view of ", shape,
          " at byte ", byte_offset, " leaves its tensor of ", shape_);
  return {{memory_, static_cast<std::byte*>(raw()) + byte_offset}, dtype, shape};
}

void Tensor::fail_as(DType wanted) const {
  fail("a ", name_of(dtype_), " tensor of ", shape_, " was used as ", name_of(wanted));
}

}  // namespace ringtrain
