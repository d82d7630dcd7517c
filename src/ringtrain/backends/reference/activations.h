#pragma once

#include <cmath>
#include <numbers>

#include "ringtrain/device/operands.h"

namespace ringtrain::reference {

struct Point {
  double value;
  double slope;
};

inline Point evaluate(Activation activation, double x) {
  const double sigmoid = 1 / (1 + std::exp(-x));
  const double root = std::sqrt(2 / std::numbers::pi);
  switch (activation) {
    case Activation::relu:
      return {x < 0 ? 0 : x, x > 0 ? 1.0 : 0.0};
    case Activation::gelu: {
      const double below = std::erfc(-x / std::numbers::sqrt2) / 2;
      return {x * below, below + x * root / 2 * std::exp(-x * x / 2)};
    }
    case Activation::gelu_tanh: {
      const double t = std::tanh(root * (x + 0.044715 * x * x * x));
      return {x * (1 + t) / 2,
              (1 + t) / 2 + x * (1 - t * t) / 2 * root * (1 + 3 * 0.044715 * x * x)};
    }
    case Activation::silu:
      return {x * sigmoid, sigmoid * (1 + x * (1 - sigmoid))};
    case Activation::tanh:
      return {std::tanh(x), 1 - std::pow(std::tanh(x), 2)};
    case Activation::sigmoid:
      return {sigmoid, sigmoid * (1 - sigmoid)};
    default:
      return {x, 1};
  }
}

}  // namespace ringtrain::reference
