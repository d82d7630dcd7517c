#pragma once

#include "ringtrain/device/ops/contract.h"

namespace ringtrain::ops {

/// For each head and each pair of sequences:
///   output = dropout(softmax(query * key' / sqrt(head size))) * value
/// Dropout's rows are the queries, and its features are RowMask::attention_feature(head, key).
/// Padding rows of the output and of both gradients become zero.
struct Attention {
  static constexpr auto name = "attention";
  /// T [query rows, heads * head size]; a head is a run of adjacent columns. In self-attention it
  /// may be absent: the queries are then the last columns of `key_value`, as one GEMM leaves them.
  Tensor query;
  Tensor key_value;  ///< T [key rows, columns]: all key heads, then all value heads
  Sequences queries;
  /// As many as `queries`. They have the same lengths if `causal` or if `query` is absent.
  Sequences keys;
  int64_t heads = 1;
  bool causal = false;
  Dropout dropout;
  Tensor output;  ///< T [query rows, heads * head size]
  /// For grouped-query attention: each key and value head serves heads / key_value_heads adjacent
  /// query heads. Zero means as many as `heads`.
  int64_t key_value_heads = 0;
  /// fp32 [heads, query rows], or absent. Its contents are the backend's own business.
  Tensor log_sum_exp;

  int64_t key_heads() const { return key_value_heads == 0 ? heads : key_value_heads; }
  int64_t head_size() const {
    return query ? query.columns() / heads : key_value.columns() / (2 * key_heads() + heads);
  }
  /// The tensor that holds the queries, and their first column in it.
  const Tensor& query_holder() const { return query ? query : key_value; }
  int64_t query_column() const { return query ? 0 : 2 * value_column(); }
  int64_t value_column() const { return key_heads() * head_size(); }
  Shape output_shape() const { return {query_holder().rows(), heads * head_size()}; }

  void validate_inputs(const auto& check) const {
    check.axes("key_value", key_value, 2);
    const DType compute = check.compute_type("key_value", key_value);
    check.that(heads >= 1 && key_heads() >= 1 && heads % key_heads() == 0, "there are ", heads,
               " heads, which is not a multiple of the ", key_heads(), " key-value heads");
    const Shape shape = output_shape();
    check.that(query_holder().columns() == query_column() + shape.columns() &&
                   key_value.columns() == 2 * value_column() + (query ? 0 : shape.columns()),
               heads, " heads and ", key_heads(), " key-value heads cannot take queries of ",
               query.shape(), " with keys and values of ", key_value.shape());
    check.optional("query", query, compute, shape);
    check.optional("log_sum_exp", log_sum_exp, DType::fp32, {heads, shape.rows()});
    check.sequences("the queries' sequences", queries, shape.rows());
    check.sequences("the keys' sequences", keys, key_value.rows());
    check.that(queries.count() == keys.count(), "there are ", queries.count(),
               " sequences of queries but ", keys.count(), " of keys");
    if (causal) check.same_lengths(queries, keys, "causal attention");
    if (!query) check.same_lengths(queries, keys, "self-attention on one tensor");
    check.dropout(dropout, shape.rows());
  }
  void validate(const auto& check) const {
    validate_inputs(check);
    check.tensor("output", output, key_value.dtype(), output_shape());
  }
};

/// The last two are laid out as the op's tensors are.
struct AttentionGradients {
  Tensor output;     ///< T. Given.
  Tensor query;      ///< T, overwritten; absent exactly if the op's is
  Tensor key_value;  ///< T, overwritten

  const Tensor& query_holder() const { return query ? query : key_value; }
};

/// It computes the weights again. A GPU is faster if it is given the `output` and the
/// `log_sum_exp` of the forward op, but either may be absent.
struct AttentionBackward {
  static constexpr auto name = "attention_backward";
  Attention forward;
  AttentionGradients gradients;

  void validate(const auto& check) const {
    forward.validate_inputs(check);
    const DType compute = forward.key_value.dtype();
    check.optional("output", forward.output, compute, forward.output_shape());
    check.tensor("the output's gradient", gradients.output, compute, forward.output_shape());
    check.like("the query's gradient", gradients.query, forward.query);
    check.like("key_value's gradient", gradients.key_value, forward.key_value);
  }
};

using AttentionOps = List<Attention, AttentionBackward>;

}  // namespace ringtrain::ops
