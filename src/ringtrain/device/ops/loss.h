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

using LossOps = List<SoftmaxCrossEntropy, BestClasses, Tally>;

}  // namespace ringtrain::ops
