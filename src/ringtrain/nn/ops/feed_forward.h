#pragma once

#include "ringtrain/nn/ops/elementwise.h"

namespace ringtrain {

/// activation(input + bias), in one pass. `bias` may be null.
template <class = void>
Variable bias_activate(Tape& tape, const Variable& input, Parameter* bias, Activation activation) {
  if (bias == nullptr) return activate(tape, input, activation);
  ops::BiasActivate op{.input = input.value, .bias = bias->weight, .activation = activation};
  Variable output = detail::run_forward(tape, op, input.value.dtype(), input.value.shape());
  tape.record(
      output, {input.gradient}, {bias},
      [op, to = input.gradient, bias](Backend& backend, Tensor given) {
        given = writable(backend, std::move(given));
        backend.run(ops::BiasActivateBackward{op, given, bias->gradient_or_scratch(backend)});
        to.add(backend, given);
      });
  return output;
}

/// silu(gate) * up, where the input has the gate's columns and then those of `up`.
template <class = void>
Variable swiglu(Tape& tape, const Variable& input) {
  ops::SwiGlu op{.input = input.value};
  Variable output = detail::run_forward(tape, op, input.value.dtype(), detail::output_shape_of(op));
  detail::offer_to_run_again(tape, op, output.value);
  tape.record(output, {input.gradient}, {},
              [op, to = input.gradient](Backend& backend, const Tensor& given) {
                backend.run(ops::SwiGluBackward{op, given, to.destination(backend)});
              });
  return output;
}

}  // namespace ringtrain
