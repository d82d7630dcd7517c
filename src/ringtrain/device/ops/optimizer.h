#pragma once

#include "ringtrain/device/ops/contract.h"

namespace ringtrain::ops {

/// output = the sum of the input's squares. It is not finite if any value is not.
struct SumSquares {
  static constexpr auto name = "sum_squares";
  Tensor input;        ///< fp32
  Destination output;  ///< fp64 [1]

  void validate(const auto& check) const {
    check.flat("input", input, DType::fp32, input.elements());
    check.flat("output", output.tensor, DType::fp64, 1);
  }
};

/// Advances an UpdateGuard by one step.
struct GuardUpdate {
  static constexpr auto name = "guard_update";
  Tensor sum_of_squares;  ///< fp64 [1]
  float clip_norm = 0;    ///< Zero for no clipping
  Tensor guard;           ///< fp64 [UpdateGuard::fields]

  void validate(const auto& check) const {
    check.flat("the sum of squares", sum_of_squares, DType::fp64, 1);
    check.flat("guard", guard, DType::fp64, UpdateGuard::fields);
  }
};

/// What every optimizer works on. With g = gradient * gradient_factor + l2 * weight, it moves
/// `weight` and then rounds it into `bf16_weight`. It changes nothing if the guard says to skip.
struct Update {
  Tensor weight;       ///< fp32 [count]
  Tensor bf16_weight;  ///< bf16 [count], or absent
  Tensor gradient;     ///< fp32 [count]
  Tensor guard;        ///< fp64 [UpdateGuard::fields]
  float learning_rate = 0;
  float l2 = 0;

  void validate(const auto& check) const {
    check.flat("weight", weight, DType::fp32, weight.elements());
    check.flat("gradient", gradient, DType::fp32, weight.elements());
    if (bf16_weight) check.flat("bf16_weight", bf16_weight, DType::bf16, weight.elements());
    check.flat("guard", guard, DType::fp64, UpdateGuard::fields);
  }
};

///   mean = beta1 * mean + (1 - beta1) * g;  square = beta2 * square + (1 - beta2) * g^2
///   weight = weight * (1 - learning_rate * decoupled_decay)
///          - learning_rate * (mean / correction1) / (sqrt(square / correction2) + epsilon)
struct Adam {
  static constexpr auto name = "adam";
  Update update;
  Tensor mean;    ///< fp32 [count]
  Tensor square;  ///< fp32 [count]
  float beta1 = 0;
  float beta2 = 0;
  float correction1 = 1;  ///< 1 - beta1^step
  float correction2 = 1;  ///< 1 - beta2^step
  float epsilon = 0;
  float decoupled_decay = 0;

  void validate(const auto& check) const {
    update.validate(check);
    check.flat("mean", mean, DType::fp32, update.weight.elements());
    check.flat("square", square, DType::fp32, update.weight.elements());
  }
};

///   velocity = momentum * velocity + g
///   weight -= learning_rate * (nesterov ? g + momentum * velocity : velocity)
struct Momentum {
  static constexpr auto name = "momentum";
  Update update;
  Tensor velocity;  ///< fp32 [count]
  float momentum = 0;
  bool nesterov = false;

  void validate(const auto& check) const {
    update.validate(check);
    check.flat("velocity", velocity, DType::fp32, update.weight.elements());
  }
};

/// Shazeer and Stern's optimizer, without momentum. The Update is of one matrix that is not empty;
/// a vector is a matrix with one column, which makes its estimate exact.
///   rows = decay * rows + (1 - decay) * (each row's mean of g^2 + min_square); so too columns
///   x = g / sqrt(rows * columns / mean(rows))
///   weight -= learning_rate * max(rms(weight), min_size) * x / max(1, rms(x) / clipping_threshold)
struct Adafactor {
  static constexpr auto name = "adafactor";
  Update update;
  Tensor rows;     ///< fp32 [rows]
  Tensor columns;  ///< fp32 [columns]
  float decay = 0;
  float clipping_threshold = 0;  ///< Zero for none
  bool scale_by_size = true;     ///< Otherwise the first max() is 1

  static constexpr float min_square = 1e-30F;
  static constexpr float min_size = 1e-3F;

  void validate(const auto& check) const {
    update.validate(check);
    check.flat("rows", rows, DType::fp32, update.weight.rows());
    check.flat("columns", columns, DType::fp32, update.weight.columns());
  }
};

using OptimizerOps = List<SumSquares, GuardUpdate, Adam, Momentum, Adafactor>;

}  // namespace ringtrain::ops
