#pragma once

#include "ringtrain/device/host_device.h"
#include "ringtrain/device/operands.h"

/// The activations and their derivatives in fp32, for the CPU's and the GPU's kernels. They need
/// only `exp`, a function that gives e^x for x <= 0, so they never overflow and they vectorize.
namespace ringtrain::activations {

struct Point {
  float value;
  float slope;
};

template <class Exp>
RINGTRAIN_HOST_DEVICE inline Point sigmoid(float x, Exp exp) {
  const float small = exp(x < 0 ? x : -x);
  const float inverse = 1 / (1 + small);
  return {x < 0 ? small * inverse : inverse, small * inverse * inverse};
}

/// The normal distribution function. Its tail is formula 7.1.26 of Abramowitz and Stegun's
/// Handbook of Mathematical Functions, which is within 1e-7.
template <class Exp>
RINGTRAIN_HOST_DEVICE inline Point normal_cdf(float x, Exp exp) {
  const float bell = exp(-0.5F * x * x);
  const float t = 1 / (1 + 0.231641888F * (x < 0 ? -x : x));
  const float series =
      0.254829592F +
      t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F)));
  const float tail = 0.5F * t * series * bell;
  return {x < 0 ? tail : 1 - tail, 0.398942280F * bell};
}

/// x * gate(x)
RINGTRAIN_HOST_DEVICE inline Point gated(float x, Point gate) {
  return {x * gate.value, gate.value + x * gate.slope};
}

/// A NaN stays a NaN.
template <class Exp>
RINGTRAIN_HOST_DEVICE inline Point evaluate(Activation activation, float x, Exp exp) {
  switch (activation) {
    case Activation::relu:
      return {x < 0 ? 0 : x, x > 0 ? 1.0F : 0.0F};
    case Activation::gelu:
      return gated(x, normal_cdf(x, exp));
    case Activation::gelu_tanh: {
      // (1 + tanh(u)) / 2 is sigmoid(2 u), with u = sqrt(2 / pi) * (x + 0.044715 x^3).
      constexpr float linear = 1.595769122F;
      constexpr float cubic = linear * 0.044715F;
      const Point gate = sigmoid(x * (linear + cubic * x * x), exp);
      return gated(x, {gate.value, gate.slope * (linear + 3 * cubic * x * x)});
    }
    case Activation::silu:
      return gated(x, sigmoid(x, exp));
    case Activation::tanh: {
      // Near zero the subtraction would cancel, and the series is exact to fp32.
      const Point gate = sigmoid(2 * x, exp);
      const float square = x * x;
      const float series = x * (1 + square * (-1.0F / 3 + square * (2.0F / 15)));
      return {square < 0.01F ? series : 2 * gate.value - 1, 4 * gate.slope};
    }
    case Activation::sigmoid:
      return sigmoid(x, exp);
    default:
      return {x, 1};
  }
}

}  // namespace ringtrain::activations
