#pragma once

#include "ringtrain/device/operands.h"

namespace ringtrain {

/// A batch's loss, row by row and on the device.
struct Loss {
  Tensor scores;
  Tensor labels;
  Sequences sequences;  ///< For text
  Tensor predictions;   ///< Each row's best class; not in training

  // Of mean_squared_error and binary_cross_entropy, which have no labels and no best class.
  int64_t outputs = 0;  ///< Per row
  Tensor values;        ///< fp32 [rows, outputs]: the predictions or probabilities; not in training
};

}  // namespace ringtrain
