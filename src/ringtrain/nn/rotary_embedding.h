#pragma once

#include "ringtrain/nn/ops.h"

namespace ringtrain {

/// Rotary position embedding (RoPE).
class RotaryEmbedding {
 public:
  /// Llama 3's way to reach longer sequences than `original_length`. A pair that turns less than
  /// `low_frequency_factor` times in that length is slowed down by `factor`. One that turns more
  /// than `high_frequency_factor` times is kept, and those between are interpolated.
  struct Scaling {
    double factor = 1;
    double low_frequency_factor = 1;
    double high_frequency_factor = 4;
    int64_t original_length = 8192;
  };

  RotaryEmbedding(int64_t head_size, double theta, const Scaling& scaling);

  /// Rotates the keys and the queries of [keys, values, queries], in place if it can.
  Variable operator()(Tape& tape, Variable projections, const PackedText& text, int64_t heads,
                      int64_t key_value_heads);

 private:
  void grow_table(Backend& backend, int64_t positions);

  std::vector<float> frequencies_;  ///< In radians per position
  Tensor table_;
};

}  // namespace ringtrain
