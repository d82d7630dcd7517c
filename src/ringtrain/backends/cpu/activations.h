#pragma once

#include "ringtrain/backends/cpu/exponential.h"
#include "ringtrain/device/activations.h"

namespace ringtrain::cpu {

/// Calls body(at, the activation's value and slope at inputs[at]). Each activation gets a loop of
/// its own, because one with a switch inside would not vectorize.
template <class Body>
void for_each_point(Activation activation, const float* inputs, int64_t count, const Body& body) {
  const auto loop = [&](Activation constant) {
#pragma omp simd
    for (int64_t at = 0; at < count; ++at) {
      body(at,
           activations::evaluate(constant, inputs[at], [](float x) { return exp_of_negative(x); }));
    }
  };
  using enum Activation;
  switch (activation) {
    case none:
      return loop(none);
    case relu:
      return loop(relu);
    case gelu:
      return loop(gelu);
    case gelu_tanh:
      return loop(gelu_tanh);
    case silu:
      return loop(silu);
    case tanh:
      return loop(tanh);
    case sigmoid:
      return loop(sigmoid);
  }
}

}  // namespace ringtrain::cpu
