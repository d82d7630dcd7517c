#pragma once

#include "ringtrain/nn/ops/forward.h"

namespace ringtrain {

/// The same elements in another shape, without a copy.
template <class = void>
Variable reshape(const Variable& input, const Shape& shape) {
  return {input.value.reshaped(shape), input.gradient.reshaped(shape)};
}

/// [rows, ...] as [rows, columns], without a copy.
inline Variable flatten(const Variable& input) {
  return reshape(input, {input.value.rows(), input.value.columns()});
}

namespace detail {

inline Variable convert(Tape& tape, const Variable& input, float factor, DType dtype) {
  ops::Convert op{.input = input.value, .scale = factor};
  Variable output = run_forward(tape, op, dtype, input.value.shape());
  tape.record(output, {input.gradient}, {},
              [factor, to = input.gradient](Backend& backend, const Tensor& given) {
                backend.convert(given, factor, to.destination(backend));
              });
  return output;
}

}  // namespace detail

/// In fp32 or bf16. Ops that need one of them convert their inputs themselves.
template <class = void>
Variable to_dtype(Tape& tape, const Variable& input, DType dtype) {
  const bool is_as_wanted = !input.value || input.value.dtype() == dtype;
  return is_as_wanted ? input : detail::convert(tape, input, 1, dtype);
}

/// Both have the same shape. If one is fp32 and the other bf16, the result is fp32.
template <class = void>
Variable add(Tape& tape, const Variable& left, const Variable& right) {
  if (left.value.dtype() != right.value.dtype()) {
    return add(tape, to_dtype(tape, left, DType::fp32), to_dtype(tape, right, DType::fp32));
  }
  ops::Add op{left.value, right.value};
  Variable sum = detail::run_forward(tape, op, left.value.dtype(), left.value.shape());
  tape.record(sum, {left.gradient, right.gradient}, {},
              [one = left.gradient, other = right.gradient](Backend& backend, const Tensor& given) {
                one.add(backend, given);
                other.add(backend, given);
              });
  return sum;
}

/// Element by element, with shapes and types as in add().
template <class = void>
Variable multiply(Tape& tape, const Variable& left, const Variable& right) {
  if (left.value.dtype() != right.value.dtype()) {
    return multiply(tape, to_dtype(tape, left, DType::fp32), to_dtype(tape, right, DType::fp32));
  }
  ops::Multiply op{left.value, right.value};
  Variable output = detail::run_forward(tape, op, left.value.dtype(), left.value.shape());
  tape.record(output, {left.gradient, right.gradient}, {},
              [left, right](Backend& backend, const Tensor& given) {
                for (const auto& [own, other] : {std::pair(left, right), std::pair(right, left)}) {
                  if (!own.gradient.is_wanted()) continue;
                  backend.run(ops::Multiply{given, other.value, own.gradient.destination(backend)});
                }
              });
  return output;
}

/// By a constant.
template <class = void>
Variable multiply(Tape& tape, const Variable& input, float factor) {
  return detail::convert(tape, input, factor, input.value.dtype());
}

/// The activation and then the dropout, in one pass.
template <class = void>
Variable activate(Tape& tape, const Variable& input, Activation activation,
                  const Dropout& dropout = {}) {
  if (activation == Activation::none && dropout.rate == 0) return input;
  ops::Activate op{.input = input.value, .activation = activation, .dropout = dropout};
  Variable output = detail::run_forward(tape, op, input.value.dtype(), input.value.shape());
  if (activation == Activation::none) op.input = {};
  tape.record(output, {input.gradient}, {},
              [op, to = input.gradient](Backend& backend, const Tensor& given) {
                backend.run(ops::ActivateBackward{op, given, to.destination(backend)});
              });
  return output;
}

/// `mask` comes from Tape::dropout().
template <class = void>
Variable dropout(Tape& tape, const Variable& input, const Dropout& mask) {
  return activate(tape, input, Activation::none, mask);
}

/// Along the last axis, which holds the features or the channels. The other axes must agree.
template <class = void>
Variable concatenate(Tape& tape, const std::vector<Variable>& parts) {
  require(!parts.empty() && parts[0].value, "concatenate: there is nothing to concatenate");
  const Shape& first = parts[0].value.shape();
  DType dtype = parts[0].value.dtype();
  int64_t width = 0;
  for (const Variable& part : parts) {
    const Shape& shape = part.value.shape();
    require(part.value && shape.with_last(first.last()) == first, "concatenate: ", first, " and ",
            shape, " may differ only in their last axis");
    if (part.value.dtype() != dtype) dtype = DType::fp32;
    width += shape.last();
  }

  const int64_t rows = first.with_last(1).elements();
  const Variable whole = tape.output(dtype, {rows, width});
  std::vector<std::pair<Gradient, int64_t>> gradients;  // Each with its width
  int64_t column = 0;
  for (const Variable& given : parts) {
    const int64_t count = given.value.shape().last();
    const Variable part = reshape(to_dtype(tape, given, dtype), {rows, count});
    tape.backend().run(ops::CopyColumns{part.value, 0, count, {whole.value}, column});
    gradients.emplace_back(part.gradient, count);
    column += count;
  }
  tape.record({}, [gradients, from = whole.gradient](Backend& backend) {
    if (from.is_zero()) return;
    const Tensor given = from.take_to_read(backend);
    int64_t start = 0;
    for (const auto& [to, count] : gradients) {
      if (to.is_wanted())
        backend.run(ops::CopyColumns{given, start, count, to.destination(backend)});
      start += count;
    }
  });
  return reshape(whole, first.with_last(width));
}

}  // namespace ringtrain
