#pragma once

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/team.h"

namespace ringtrain::cpu {

/// Adjacent queries of one head in one sequence.
struct QueryBlock {
  static constexpr int64_t max_rows = 64;

  int64_t sequence;
  int64_t head;
  int64_t row;  ///< Of the whole batch
  int64_t rows;
  int64_t keys;  ///< How many the last query sees
};

/// The keys and values of one head in one sequence: where they lie in the op's `key_value`.
struct KeyHead {
  KeyHead(const Attention& op, int64_t sequence, int64_t query_head);
  bool operator==(const KeyHead&) const = default;

  int64_t offset;
  int64_t rows;
};

/// One thread's work on one block of queries after another. The weights are never stored whole.
class FlashAttention {
 public:
  /// How many floats of scratch it takes.
  static int64_t scratch(const Attention& op);

  FlashAttention(const Attention& op, VectorLevel vectors, float* scratch);

  /// Gathers the keys and values that the next blocks attend to.
  void select(const KeyHead& head);
  void forward(const QueryBlock& block);
  /// Writes the queries' gradient, and adds to `key_value_sums`. That has two dense matrices with
  /// the selected head's rows: first for the keys' gradient, and then for the values'.
  void backward(const QueryBlock& block, const AttentionGradients& gradients,
                float* key_value_sums);

 private:
  using PerQuery = std::array<float, QueryBlock::max_rows>;

  void start(const QueryBlock& block);
  void attend();
  void restore();
  void find_scores(int64_t first, int64_t count);
  void update_softmax(int64_t count);
  template <class Body>
  void for_each_weight(int64_t first, int64_t count, const Body& body) const;

  void gather(const Tensor& from, int64_t offset, int64_t rows, float* to) const;
  void scatter_result(const Tensor& to, int64_t offset) const;
  void transpose_block(float* block, float* to) const;
  void score(const float* keys, int64_t count, const float* transposed, float* scores) const;
  void weigh(const float* weights, const float* keys, int64_t count, bool add) const;
  void collect(const float* weights, int64_t count, const float* block, float* sums) const;

  int64_t query_offset() const;
  int64_t output_offset() const { return (block_.row * op_.heads + block_.head) * depth_; }
  float* saved_log_sums() const;

  const Attention& op_;
  VectorLevel vectors_;
  int64_t depth_;
  float scale_;

  // Scratch
  float *keys_, *values_;
  float *queries_, *transposed_queries_, *given_, *transposed_given_, *result_;
  float *weights_, *weight_gradient_;

  int64_t key_rows_ = 0;
  QueryBlock block_{};
  int64_t width_ = 0;  ///< The block's rows, padded to whole vectors
  PerQuery largest_{};
  PerQuery sums_{};
  PerQuery log_sums_{};
  std::array<uint32_t, QueryBlock::max_rows> first_seeds_{};
  std::array<uint32_t, QueryBlock::max_rows> second_seeds_{};
};

}  // namespace ringtrain::cpu
