#include "ringtrain/nn/tape.h"

#include <algorithm>
#include <utility>

namespace ringtrain {

Tensor writable(Backend& backend, Tensor tensor) {
  if (tensor.is_exclusive()) return tensor;
  Tensor copy = backend.allocate(tensor.dtype(), tensor.shape());
  backend.copy(tensor, copy, Stream::compute);
  return copy;
}

Destination Gradient::destination(Backend& backend) const {
  if (!sum_) return {};
  const bool started = !is_zero();
  if (!started) {
    *sum_ = {fresh(backend)};
  } else if (sum_->may_be_shared) {
    *sum_ = {writable(backend, std::move(sum_->tensor))};
  }
  return {.tensor = sum_->tensor.reshaped(shape_), .add = started};
}

void Gradient::add(Backend& backend, const Tensor& part) const {
  if (!sum_) return;
  if (is_zero() && part.dtype() == dtype_) {
    *sum_ = {.tensor = part.reshaped(shape_), .may_be_shared = true};
  } else {
    backend.convert(part, 1, destination(backend));
  }
}

Tensor Gradient::take(Backend& backend) const { return writable(backend, take_to_read(backend)); }

Tensor Gradient::take_to_read(Backend& backend) const {
  // An activation that the loss does not depend on has gathered nothing.
  if (is_zero()) return zeros(backend, dtype_, shape_);
  return std::exchange(*sum_, {}).tensor.reshaped(shape_);
}

Gradient Gradient::reshaped(Shape shape) const {
  Gradient view = *this;
  view.shape_ = shape;
  return view;
}

Variable Tape::output(DType dtype, Shape shape) const {
  const Tensor value = backend_.allocate(dtype, shape);
  return {value, training() ? Gradient(value) : Gradient()};
}

Dropout Tape::dropout(float rate, const Tensor& row_keys) {
  if (!training()) return {};
  return {.rate = rate, .site = dropout_sites_++, .row_keys = row_keys};
}

void Tape::record(std::vector<Parameter*> uses, std::function<void(Backend&)> step) {
  if (!training()) return;
  std::erase(uses, nullptr);
  for (Parameter* parameter : uses) ++parameter->pending_uses;
  entries_.push_back({std::move(uses), std::move(step)});
}

void Tape::record(const Variable& output, std::initializer_list<Gradient> inputs,
                  std::vector<Parameter*> uses, std::function<void(Backend&, Tensor)> step) {
  if (!training()) return;
  std::erase(uses, nullptr);
  if (uses.empty() && std::ranges::none_of(inputs, &Gradient::is_wanted)) return;
  record(uses, [uses, gradient = output.gradient, step = std::move(step)](Backend& backend) {
    if (!gradient.is_zero()) return step(backend, gradient.take_to_read(backend));
    // Zeros would do as well, unless the unused branch has an infinity to multiply them by.
    for (Parameter* parameter : uses) parameter->add_zero_gradient(backend);
  });
}

void Tape::backward(const std::function<void()>& after_op) {
  while (!entries_.empty()) {
    entries_.back().step(backend_);
    for (Parameter* parameter : entries_.back().uses) --parameter->pending_uses;
    entries_.pop_back();
    if (after_op) after_op();
  }
}

}  // namespace ringtrain
