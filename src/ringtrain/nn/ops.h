#pragma once

#include "ringtrain/nn/batch.h"
#include "ringtrain/nn/loss.h"
#include "ringtrain/nn/ops/elementwise.h"
#include "ringtrain/nn/ops/feed_forward.h"
#include "ringtrain/nn/ops/loss.h"
#include "ringtrain/nn/ops/norm.h"
#include "ringtrain/nn/ops/pool.h"

/// Differentiable ops: each runs its forward half, and records its backward half on the tape.
/// docs/layers.md is the reference, and device/ops/ has the formulas.
///
/// The small ops are in ops/. They are templates so that a program's own function of the same name
/// and signature is chosen over them, and is not ambiguous. This file declares the fused ops.
namespace ringtrain {

/// `bias` may be null.
/// Like all layers, it converts its input to the compute type.
Variable linear(Tape& tape, const Variable& input, Parameter& weight, Parameter* bias,
                Activation activation = Activation::none, const Dropout& dropout = {});
/// Whether the weights have as many columns, and `lower` lies right after `upper` in memory.
bool are_stacked(const Parameter& upper, const Parameter& lower);
/// The outputs of two stacked weights side by side, from one GEMM.
Variable stacked_linear(Tape& tape, const Variable& input, Parameter& upper, Parameter& lower);
Variable convolution(Tape& tape, const Variable& input, Parameter& weight, Parameter* bias,
                     int64_t stride, int64_t padding, Activation activation,
                     const Dropout& dropout = {});
/// A convolution and the max_pool of its output.
Variable pooled_convolution(Tape& tape, const Variable& input, Parameter& weight, Parameter* bias,
                            int64_t stride, int64_t padding, Activation activation, int64_t window);

/// `timing` may be absent.
Variable embedding(Tape& tape, const PackedText& text, Parameter& table, const Tensor& timing,
                   float scale, const Dropout& dropout);
/// The table's rows alone. This op and the next read the table in the compute type, so that they
/// give the same result whether it is frozen or not.
Variable embedding(Tape& tape, const PackedText& text, Parameter& table);
/// With learned positions. If they may be frozen, set their `needs_fp32`.
Variable embedding_with_positions(Tape& tape, const PackedText& text, Parameter& table,
                                  Parameter& positions, const Dropout& dropout);

struct NormedSum {
  Variable sum;
  Variable normed;
};

/// `branch` may be absent, which makes this a plain layer norm. `branch_bias` is added to it first.
NormedSum residual_norm(Tape& tape, const Variable& residual, const Variable& branch,
                        const Dropout& dropout, Parameter& gain, Parameter& bias, float epsilon,
                        Parameter* branch_bias = nullptr);
/// The same with an RMS norm.
NormedSum residual_rms_norm(Tape& tape, const Variable& residual, const Variable& branch,
                            const Dropout& dropout, Parameter& gain, float epsilon,
                            Parameter* branch_bias = nullptr);

struct AttentionPattern {
  Sequences queries;
  Sequences keys;
  bool causal = false;
};

/// `query` may be absent if `key_value` ends with the queries. `key_value_heads` is for
/// grouped-query attention; zero means as many as `heads`.
Variable attention(Tape& tape, const Variable& query, const Variable& key_value,
                   const AttentionPattern& pattern, int64_t heads, const Dropout& dropout,
                   int64_t key_value_heads = 0);

/// softmax_cross_entropy of linear(input, weight), for a large vocabulary. It takes a block of rows
/// at a time through the forward and the backward ops, so the logits are never held whole.
Loss linear_cross_entropy(Tape& tape, const Variable& input, Parameter& weight,
                          const Tensor& labels, float smoothing = 0);

}  // namespace ringtrain
