#pragma once

#include "ringtrain/device/operands.h"

namespace ringtrain {

/// A batch's loss, row by row and on the device.
struct Loss {
  Tensor scores;
  Tensor labels;
  Sequences sequences;  ///< For text
  Tensor predictions;   ///< Each row's best class; not in training
};

}  // namespace ringtrain
