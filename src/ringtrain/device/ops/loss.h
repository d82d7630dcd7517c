#pragma once

#include "ringtrain/device/ops/contract.h"

namespace ringtrain::ops {

/// What SoftmaxCrossEntropy finds for one row. All zero for a padding row.
struct RowScore {
  float objective;      ///< (1 - smoothing) * cross_entropy + smoothing * mean of -log p
  float cross_entropy;  ///< -log p[label]
  float rank;           ///< Classes that beat the label; one of equal logit does if it comes first
};

struct SoftmaxCrossEntropy {
  static constexpr auto name = "softmax_cross_entropy";
  Tensor logits;        ///< T [rows, columns]
  Tensor labels;        ///< int32 [rows]; negative for a padding row
  int64_t classes = 0;  ///< Columns from here on are padding
  float smoothing = 0;
  /// Unless zero, the logits are replaced by this times the objective's gradient; padding rows and
  /// columns become zero.
  float gradient_scale = 0;
  Tensor scores;  ///< fp32 [rows, 3]: a RowScore each

  void validate(const auto& check) const {
    check.axes("logits", logits, 2);
    check.compute_type("logits", logits);
    check.that(classes >= 1 && classes <= logits.columns(), classes,
               " classes do not fit the logits ", logits.shape());
    check.indices("labels", labels, logits.rows(), INT32_MIN, classes);
    check.tensor("scores", scores, DType::fp32, {logits.rows(), 3});
  }
};

/// output[row] = the first of the classes whose logit is the largest. After a NaN it is any class.
struct BestClasses {
  static constexpr auto name = "best_classes";
  Tensor logits;  ///< T [rows, columns]
  int64_t classes = 0;
  Tensor output;  ///< int32 [rows]

  void validate(const auto& check) const {
    check.compute_type("logits", logits);
    check.that(classes >= 1 && classes <= logits.columns(), classes,
               " classes do not fit the logits ", logits.shape());
    check.flat("output", output, DType::int32, logits.rows());
  }
};

/// Adds a batch's scores to running totals.
struct Tally {
  static constexpr auto name = "tally";
  Tensor scores;        ///< fp32 [rows, 3]
  Tensor labels;        ///< int32 [rows]
  Sequences sequences;  ///< Its offsets are absent for images, which count no sequences
  Tensor totals;        ///< fp64 [Totals::fields]

  void validate(const auto& check) const {
    check.tensor("labels", labels, DType::int32, {labels.rows()});
    check.tensor("scores", scores, DType::fp32, {labels.rows(), 3});
    check.flat("totals", totals, DType::fp64, Totals::fields);
    if (sequences.offsets) check.sequences("the sequences", sequences, labels.rows());
  }
};

/// What ElementwiseLoss finds for one row. A value or a target is positive if it is above 0.5.
struct TargetScore {
  float objective = 0;       ///< The mean of the outputs' losses
  float squared_error = 0;   ///< The sum of (value - target)^2
  float absolute_error = 0;  ///< The sum of |value - target|
  float true_positives = 0;
  float false_positives = 0;
  float false_negatives = 0;

  static constexpr int64_t fields = 6;
};

/// A loss that compares each output x with a target of its own. With
/// t = (1 - smoothing) * target + smoothing / 2:
///
///   squared_error:         value = x,           loss = (value - t)^2
///   binary_cross_entropy:  value = sigmoid(x),  loss = -t log(value) - (1 - t) log(1 - value)
struct ElementwiseLoss {
  static constexpr auto name = "elementwise_loss";
  enum class Kind : uint8_t { squared_error, binary_cross_entropy };

  Kind kind = Kind::squared_error;
  Tensor input;    ///< T [rows, outputs]
  Tensor targets;  ///< fp32 [rows, outputs]
  float smoothing = 0;
  float gradient_scale = 0;
  Tensor gradient;  ///< T [rows, outputs], or absent: gradient_scale times the objective's gradient
  Tensor values;    ///< fp32 [rows, outputs], or absent
  Tensor scores;    ///< fp32 [rows, TargetScore::fields]

  void validate(const auto& check) const {
    check.axes("input", input, 2);
    const DType compute = check.compute_type("input", input);
    check.that(input.columns() >= 1, "the input ", input.shape(), " has no outputs");
    check.tensor("targets", targets, DType::fp32, input.shape());
    check.optional("gradient", gradient, compute, input.shape());
    check.optional("values", values, DType::fp32, input.shape());
    check.tensor("scores", scores, DType::fp32, {input.rows(), TargetScore::fields});
  }
};

/// Adds the scores of an ElementwiseLoss to running totals.
struct TallyTargets {
  static constexpr auto name = "tally_targets";
  Tensor scores;        ///< fp32 [rows, TargetScore::fields]
  int64_t outputs = 0;  ///< Per row
  Tensor totals;        ///< fp64 [Totals::fields]

  void validate(const auto& check) const {
    check.tensor("scores", scores, DType::fp32, {scores.rows(), TargetScore::fields});
    check.flat("totals", totals, DType::fp64, Totals::fields);
  }
};

using LossOps = List<SoftmaxCrossEntropy, BestClasses, Tally, ElementwiseLoss, TallyTargets>;

}  // namespace ringtrain::ops
