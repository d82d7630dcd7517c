#pragma once

#include <span>

#include "ringtrain/device/tensor.h"

namespace ringtrain {

/// Extends hypotheses about the targets of one batch of inputs, a token at a time.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Hypothesis i is the last call's hypothesis parents[i], followed by tokens[i]. In the first
  /// call a parent is the number of an input, and the token is the one that starts its
  /// output: padding, unless the tokenizer has its own or there is a prompt. Those of one input are
  /// adjacent, and the inputs keep their order.
  ///
  /// Gives the logits of each one's next token. Rows and columns may be padded.
  virtual Tensor extend(std::span<const int32_t> parents, std::span<const int32_t> tokens) = 0;
};

}  // namespace ringtrain
