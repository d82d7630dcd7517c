#pragma once

#include <cstdint>

#include "ringtrain/device/tensor.h"

/// What each Backend op reads and writes.
///
/// Types: "T" is the compute type, fp32 or bf16, and is the same throughout one op. Sums are
/// accumulated in fp32 or better. Every tensor is dense, and aligned only to its element.
/// Any count of rows, images or sequences may be zero: outputs that do not have that axis are still
/// written, so an overwritten parameter gradient becomes zero.
namespace ringtrain {

enum class Activation : uint8_t { none, relu };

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

/// output = dropout(activation(input * weight' + bias)). Dropout needs the ReLU: the backward op
/// then finds both masks in `output > 0`.
struct Linear {
  Tensor input;   ///< T [rows, in]
  Tensor weight;  ///< T [out, in]
  Tensor bias;    ///< fp32 [out], or absent
  Activation activation = Activation::none;
  Dropout dropout;
  Tensor output;  ///< T [rows, out]; the backward op needs it only after an activation
};

/// output = activation(input correlated with weight + bias)
struct Convolution {
  Tensor input;         ///< T [images, height, width, in]
  Tensor weight;        ///< T [out, filter height, filter width, in]
  Tensor bias;          ///< fp32 [out], or absent
  int64_t stride = 1;   ///< On both axes
  int64_t padding = 0;  ///< Zeros on every side; less than the filter's size
  Activation activation = Activation::none;
  Tensor output;  ///< T [images, out height, out width, out]; as in Linear

  Shape output_shape() const {
    const auto places = [&](size_t axis) {
      return (input.shape()[axis] + 2 * padding - weight.shape()[axis]) / stride + 1;
    };
    return {input.rows(), places(1), places(2), weight.rows()};
  }
};

/// The gradients of a Linear or a Convolution.
struct LayerGradients {
  Tensor output;       ///< T. Given, and may be clobbered.
  Destination input;   ///< T, or absent if it is not wanted
  Destination weight;  ///< fp32
  Destination bias;    ///< fp32; present exactly if the bias is
};

/// The maximum of each window x window square; squares do not overlap, and a ragged edge is left
/// out. The gradient goes to the first maximum in row-major order.
struct MaxPool {
  Tensor input;  ///< T [images, height, width, channels]
  int64_t window = 2;
  Tensor output;  ///< T [images, height / window, width / window, channels]
};

/// A Convolution and the MaxPool of its output, which a backend need never hold. It may compare the
/// values before it rounds them to T.
struct PooledConvolution {
  Convolution convolution;  ///< Its output is absent
  int64_t window = 2;
  Tensor output;  ///< T [images, out height / window, out width / window, out]
};

/// output[row] = dropout(table[ids[row]] * scale + timing[positions[row]])
struct Embedding {
  Tensor ids;        ///< int32 [rows]
  Tensor positions;  ///< int32 [rows]
  Tensor table;      ///< fp32 [vocabulary, width]
  Tensor timing;     ///< fp32 [positions, width]; a constant
  float scale = 1;
  Dropout dropout;
  Tensor output;  ///< fp32 [rows, width]; the backward op does not need it
};

/// The joint between two blocks of a pre-norm transformer:
///   sum = residual + dropout(branch + branch_bias);  output = layer_norm(sum) * gain + bias
/// Without a branch, `sum` is the same tensor as `residual`. The backward op needs only the gain,
/// the dropout, the sum and the moments.
struct ResidualNorm {
  Tensor residual;  ///< fp32 [rows, width]
  Tensor branch;    ///< T [rows, width], or absent
  Dropout dropout;
  Tensor gain;  ///< fp32 [width]
  Tensor bias;  ///< fp32 [width]
  float epsilon = 0;
  Tensor sum;      ///< fp32 [rows, width]
  Tensor moments;  ///< fp32 [rows, 2]: the mean, and 1 / sqrt(variance + epsilon)
  Tensor output;   ///< T [rows, width]
  /// fp32 [width], or absent: the bias of the Linear that made the branch. Needs a branch.
  Tensor branch_bias;
};

struct ResidualNormGradients {
  Tensor output;  ///< T. Given.
  /// fp32. With `add` it comes holding what later blocks gave to the sum. It leaves as the sum's
  /// whole gradient, which is also the residual's.
  Destination sum;
  Tensor branch;     ///< T, or absent; overwritten with dropout(the sum's whole gradient)
  Destination gain;  ///< fp32
  Destination bias;  ///< fp32
  /// fp32, or absent: the column sums of the branch's gradient. Needs that gradient.
  Destination branch_bias;
};

/// For each head and each pair of sequences:
///   output = dropout(softmax(query * key' / sqrt(head size))) * value
/// Dropout's rows are the queries, and its features are RowMask::attention_feature(head, key).
/// Padding rows of the output and of both gradients become zero.
///
/// The backward op computes the weights again. It is faster on a GPU if it is given the `output`
/// and the `log_sum_exp` of the forward op, but either may be absent.
struct Attention {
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
};

/// The last two are laid out as the op's tensors are.
struct AttentionGradients {
  Tensor output;     ///< T. Given.
  Tensor query;      ///< T, overwritten; absent exactly if the op's is
  Tensor key_value;  ///< T, overwritten

  const Tensor& query_holder() const { return query ? query : key_value; }
};

/// What SoftmaxCrossEntropy finds for one row. All zero for a padding row.
struct RowScore {
  float objective;      ///< (1 - smoothing) * cross_entropy + smoothing * mean of -log p
  float cross_entropy;  ///< -log p[label]
  float rank;           ///< Classes that beat the label; one of equal logit does if it comes first
};

struct SoftmaxCrossEntropy {
  Tensor logits;        ///< T [rows, columns]
  Tensor labels;        ///< int32 [rows]; negative for a padding row
  int64_t classes = 0;  ///< Columns from here on are padding
  float smoothing = 0;
  /// Unless zero, the logits are replaced by this times the objective's gradient; padding rows and
  /// columns become zero.
  float gradient_scale = 0;
  Tensor scores;  ///< fp32 [rows, 3]: a RowScore each
};

/// output[row] = the first of the classes whose logit is the largest. After a NaN it is any class.
struct BestClasses {
  Tensor logits;  ///< T [rows, columns]
  int64_t classes = 0;
  Tensor output;  ///< int32 [rows]
};

/// output[row] = row indices[row] of `first` and `second` laid end to end.
struct GatherRows {
  Tensor first;    ///< T [any rows, width], or absent
  Tensor second;   ///< T [any rows, width]
  Tensor indices;  ///< int32 [rows]
  Tensor output;   ///< T [rows, width]
};

/// Sums over rows that have a label. Lies in an fp64 tensor, and is summed over ranks as one.
struct Totals {
  double count = 0;
  double objective = 0;
  double cross_entropy = 0;
  double correct = 0;       ///< Rank 0
  double correct_top5 = 0;  ///< Rank below 5
  double sequences = 0;
  double correct_sequences = 0;  ///< Every labelled row is correct

  static constexpr int64_t fields = 7;
};

/// Adds a batch's scores to running totals.
struct Tally {
  Tensor scores;        ///< fp32 [rows, 3]
  Tensor labels;        ///< int32 [rows]
  Sequences sequences;  ///< Its offsets are absent for images, which count no sequences
  Tensor totals;        ///< fp64 [Totals::fields]
};

/// Decides on the device whether and how far a step goes, so the host need not wait to know.
/// Lies in an fp64 tensor that starts as zeros.
struct UpdateGuard {
  double gradient_norm = 0;     ///< Before clipping
  double gradient_factor = 0;   ///< min(1, clip_norm / (norm + 1e-6)), or 1 without clipping
  double skipped_in_a_row = 0;  ///< Not zero exactly if this step's norm is not finite
  double skipped = 0;           ///< In all

  static constexpr int64_t fields = 4;
};

/// What every optimizer works on. With g = gradient * gradient_factor + l2 * weight, it moves
/// `weight` and then rounds it into `bf16_weight`. It changes nothing if the guard says to skip.
struct Update {
  Tensor weight;       ///< fp32 [count]
  Tensor bf16_weight;  ///< bf16 [count], or absent
  Tensor gradient;     ///< fp32 [count]
  Tensor guard;        ///< fp64 [UpdateGuard::fields]
  float learning_rate = 0;
  float l2 = 0;
};

///   mean = beta1 * mean + (1 - beta1) * g;  square = beta2 * square + (1 - beta2) * g^2
///   weight = weight * (1 - learning_rate * decoupled_decay)
///          - learning_rate * (mean / correction1) / (sqrt(square / correction2) + epsilon)
struct Adam {
  Tensor mean;    ///< fp32 [count]
  Tensor square;  ///< fp32 [count]
  float beta1 = 0;
  float beta2 = 0;
  float correction1 = 1;  ///< 1 - beta1^step
  float correction2 = 1;  ///< 1 - beta2^step
  float epsilon = 0;
  float decoupled_decay = 0;
};

///   velocity = momentum * velocity + g
///   weight -= learning_rate * (nesterov ? g + momentum * velocity : velocity)
struct Momentum {
  Tensor velocity;  ///< fp32 [count]
  float momentum = 0;
  bool nesterov = false;
};

/// Shazeer and Stern's, without momentum. The Update is of one matrix that is not empty; a vector
/// is a matrix with one column, which makes its estimate exact.
///   rows = decay * rows + (1 - decay) * (each row's mean of g^2 + min_square); so too columns
///   x = g / sqrt(rows * columns / mean(rows))
///   weight -= learning_rate * max(rms(weight), min_size) * x / max(1, rms(x) /
///   clipping_threshold)
struct Adafactor {
  Tensor rows;     ///< fp32 [rows]
  Tensor columns;  ///< fp32 [columns]
  float decay = 0;
  float clipping_threshold = 0;  ///< Zero for none
  bool scale_by_size = true;     ///< Otherwise the first max() is 1

  static constexpr float min_square = 1e-30F;
  static constexpr float min_size = 1e-3F;
};

}  // namespace ringtrain
