#pragma once

#include "ringtrain/nn/ops.h"

namespace ringtrain {

/// The key-value cache of a decoder-only model. The hypotheses may have different lengths. They
/// stay packed, so the attention of training serves decoding as it is.
class CausalCache {
 public:
  explicit CausalCache(Backend& backend) : backend_(backend), uploader_(backend) {}

  /// Begins the pass over the prompts, which lie at `offsets` and may be empty. Gives their rows.
  PackedText prefill(PackedText prompts, const std::vector<int32_t>& offsets);
  /// Begins a step: see Decoder::extend(). Gives its tokens.
  PackedText advance(std::span<const int32_t> parents, std::span<const int32_t> tokens);

  /// Adds a layer's [keys, values, queries] to the cache, and attends to all that it has.
  Variable attend(Tape& tape, size_t layer, const Variable& projections, int64_t heads,
                  int64_t key_value_heads);

 private:
  Tensor columns_of(const Tensor& tensor, int64_t first, int64_t count) const;

  Backend& backend_;
  Uploader uploader_;
  std::vector<Tensor> layers_;
  std::vector<int32_t> offsets_;  ///< Of the hypotheses, in each layer's tensor
  AttentionPattern pattern_;
  Tensor order_;  ///< This step's rows, among the last step's and the fresh ones
};

/// What a pass through a decoder-only model works on.
struct CausalPass {
  PackedText text;
  CausalCache* cache = nullptr;  ///< Null except in decoding

  /// Causal self-attention on one layer's [keys, values, queries].
  Variable attend(Tape& tape, size_t layer, const Variable& projections, int64_t heads,
                  int64_t key_value_heads, float dropout_rate) const {
    if (cache != nullptr) return cache->attend(tape, layer, projections, heads, key_value_heads);
    return attention(tape, {}, projections, {text.sequences, text.sequences, /*causal=*/true},
                     heads, tape.dropout(dropout_rate, text.row_keys), key_value_heads);
  }
};

}  // namespace ringtrain
