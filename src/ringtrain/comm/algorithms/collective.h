#pragma once

#include <span>

#include "ringtrain/comm/algorithms/signature.h"
#include "ringtrain/comm/algorithms/sum.h"

namespace ringtrain {

/// A collective as its caller asked for it.
struct Collective {
  Signature signature;
  Tensor values;
  /// Where each rank's block begins, in elements, and where the last ends. Empty for even blocks.
  std::span<const int64_t> offsets;
  /// Where an all-to-all puts what it receives. Every other collective works in place.
  const Blocks* results = nullptr;
  /// The same values on each rank of this node, if they are worked on in a shared buffer.
  Strided copies;
};

}  // namespace ringtrain
