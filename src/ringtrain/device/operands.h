#pragma once

#include <cstdint>

#include "ringtrain/device/tensor.h"

/// The small types that ops, layers and the trainer share. The ops' contracts are in ops/.
namespace ringtrain {

/// `gelu` is the exact form, with the error function; `gelu_tanh` is GPT-2's approximation of it.
enum class Activation : uint8_t { none, relu, gelu, gelu_tanh, silu, tanh, sigmoid };

/// An output that is overwritten (its old contents may be anything, NaN too) or added to.
struct Destination {
  Tensor tensor;
  bool add = false;
};

/// Multiplies element (row, column) by RowMask(rate, site, row_keys, row)(column).
struct Dropout {
  float rate = 0;
  uint32_t site = 0;  ///< Tells apart the places in a model that drop from the same rows.
  Tensor row_keys;    ///< int64 [rows]; may be absent when the rate is zero.
};

/// Where packed sequences lie among a tensor's rows. Rows past the last sequence are padding.
struct Sequences {
  Tensor offsets;       ///< int32 [count + 1], rising from 0. No sequence is empty.
  int64_t longest = 0;  ///< Known on the host, so that launches need not read the offsets.

  int64_t count() const { return offsets.elements() - 1; }
};

/// Sums over rows that have a label. It lies in an fp64 tensor, and is summed over ranks as one.
struct Totals {
  double count = 0;
  double objective = 0;
  double cross_entropy = 0;
  double correct = 0;       ///< Rank 0, or every label of a multi-label row is right
  double correct_top5 = 0;  ///< Rank below 5
  double sequences = 0;
  double correct_sequences = 0;  ///< Every labelled row is correct

  // Only mean_squared_error and binary_cross_entropy add to these. They are sums over elements.
  double targets = 0;
  double squared_error = 0;
  double absolute_error = 0;
  double true_positives = 0;
  double false_positives = 0;
  double false_negatives = 0;

  static constexpr int64_t fields = 13;
};

/// Decides on the device whether and how far a step goes, so the host need not wait to know.
/// It lies in an fp64 tensor that starts as zeros.
struct UpdateGuard {
  double gradient_norm = 0;     ///< Before clipping
  double gradient_factor = 0;   ///< min(1, clip_norm / (norm + 1e-6)), or 1 without clipping
  double skipped_in_a_row = 0;  ///< Not zero exactly if this step's norm is not finite
  double skipped = 0;           ///< In all

  static constexpr int64_t fields = 4;
};

}  // namespace ringtrain
