#pragma once

#include <array>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ringtrain/device/dtype.h"

namespace ringtrain {

/// Up to four sizes, the last one varying fastest.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);

  int64_t operator[](size_t axis) const { return sizes_[axis]; }
  std::span<const int64_t> sizes() const { return {sizes_.data(), axes_}; }
  /// Zero for a shape without axes.
  int64_t elements() const { return axes_ == 0 ? 0 : rows() * columns(); }
  /// Seen as a matrix: the first axis, and the product of the others.
  int64_t rows() const { return sizes_[0]; }
  int64_t columns() const;
  /// The size of the last axis. The shape must have one.
  int64_t last() const { return sizes().back(); }
  Shape with_rows(int64_t rows) const;
  Shape with_last(int64_t size) const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<int64_t, 4> sizes_{};
  size_t axes_ = 0;
};

std::ostream& operator<<(std::ostream& stream, const Shape& shape);

/// A handle to a dense array in a backend's memory. Copies and views share the memory, which lives
/// as long as any of them; so a const Tensor is a constant handle to mutable elements.
class Tensor {
 public:
  /// An absent tensor, as for a layer without a bias.
  Tensor() = default;
  Tensor(std::shared_ptr<void> memory, DType dtype, Shape shape)
      : memory_(std::move(memory)), dtype_(dtype), shape_(shape) {}

  /// Views memory that the caller keeps alive.
  static Tensor borrow(const void* data, DType dtype, Shape shape);

  explicit operator bool() const { return !shape_.sizes().empty(); }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t rows() const { return shape_.rows(); }
  int64_t columns() const { return shape_.columns(); }
  int64_t elements() const { return shape_.elements(); }
  size_t bytes() const { return static_cast<size_t>(elements()) * size_of(dtype_); }

  void* raw() const { return memory_.get(); }
  /// Null if the tensor is absent. On a GPU the host must not follow this pointer.
  template <class Element>
  Element* data() const {
    if (*this && dtype_ != dtype_of<Element>()) fail_as(dtype_of<Element>());
    return static_cast<Element*>(raw());
  }

  /// Whether this is the only handle to memory that it owns, so that nothing else can read it.
  bool is_exclusive() const { return memory_.use_count() == 1; }

  /// A bound on a batch's indices. It is known on the host, so that ops can be validated even
  /// where the host cannot read them. Slices keep it.
  std::optional<int32_t> max_value() const {
    return max_value_ < 0 ? std::nullopt : std::optional(max_value_);
  }
  Tensor with_max_value(int32_t max_value) const;

  Tensor reshaped(Shape shape) const;
  /// The elements from `offset` on, counted as if the tensor were flat.
  Tensor slice(int64_t offset, Shape shape) const;
  /// The bytes from `byte_offset` on, as another type.
  Tensor view_bytes(size_t byte_offset, DType dtype, Shape shape) const;

 private:
  [[noreturn]] void fail_as(DType wanted) const;

  std::shared_ptr<void> memory_;
  DType dtype_ = DType::fp32;
  int32_t max_value_ = -1;
  Shape shape_;
};

/// Views a vector as an array with one axis.
template <class Element>
Tensor as_array(const std::vector<Element>& elements) {
  return Tensor::borrow(elements.data(), dtype_of<Element>(), {std::ssize(elements)});
}

}  // namespace ringtrain
