#include <cmath>
#include <limits>
#include <utility>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"
#include "ringtrain/backends/cpu/small_gemm.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

// Queries are taken this many at a time, so that their weights stay in cache and a causal mask
// spares most of the GEMMs that it hides.
constexpr int64_t block_rows = 48;
// Rows of scores are padded to whole vectors.
constexpr int64_t key_multiple = 16;

// One thread's work on one key-value head of one pair of sequences at a time, with the query heads
// that it serves. It gathers a head's columns into dense fp32 matrices, which then stay in cache.
class Head {
 public:
  static Loop loop(const Attention& op) {
    const int64_t depth = op.head_size();
    const int64_t keys = round_up(op.keys.longest, key_multiple);
    return {.items = op.queries.count() * op.key_heads(),
            .elements_per_item = op.heads / op.key_heads() * op.queries.longest * (keys + depth),
            .scratch = 6 * keys * depth + 3 * block_rows * depth + (2 * block_rows + 1) * keys};
  }

  Head(const Attention& op, VectorLevel vectors, float* scratch)
      : op_(op),
        vectors_(vectors),
        query_(op.query_holder()),
        key_value_(op.key_value),
        masks_(op.dropout),
        query_offsets_(op.queries.offsets.data<int32_t>()),
        key_offsets_(op.keys.offsets.data<int32_t>()),
        depth_(op.head_size()),
        width_(op.heads * depth_),
        query_stride_(op.query_holder().columns()),
        query_column_(op.query_column()),
        key_stride_(op.key_value.columns()),
        value_column_(op.value_column()),
        scale_(1 / std::sqrt(static_cast<float>(depth_))) {
    const int64_t keys = round_up(op.keys.longest, key_multiple);
    const auto take = [&](int64_t floats) { return std::exchange(scratch, scratch + floats); };
    for (float** matrix : {&keys_, &values_, &transposed_keys_, &transposed_values_, &key_gradient_,
                           &value_gradient_}) {
      *matrix = take(keys * depth_);
    }
    for (float** matrix : {&queries_, &given_, &result_}) *matrix = take(block_rows * depth_);
    for (float** matrix : {&weights_, &weight_gradient_}) *matrix = take(block_rows * keys);
    kept_ = take(keys);
  }

  void forward(int64_t item, const Floats& output) {
    select(item);
    while (next_block()) {
      find_weights();
      for (int64_t row = 0; row < rows_; ++row) drop(row, weights_ + row * padded_seen_);
      weigh(weights_, values_);
      scatter(result_, rows_, output, output_offset(), width_);
    }
  }

  void backward(int64_t item, const Floats& output_gradient, const Floats& query_gradient,
                const Floats& key_value_gradient) {
    select(item);
    transpose_padded(values_, transposed_values_);
    std::fill_n(key_gradient_, key_count_ * depth_, 0.0F);
    std::fill_n(value_gradient_, key_count_ * depth_, 0.0F);
    while (next_block()) {
      find_weights();
      gather(output_gradient, output_offset(), width_, rows_, given_);
      score(given_, transposed_values_, weight_gradient_);
      for (int64_t row = 0; row < rows_; ++row) softmax_backward(row);
      collect(weights_, given_, value_gradient_);
      collect(weight_gradient_, queries_, key_gradient_);
      weigh(weight_gradient_, keys_);
      scatter(result_, rows_, query_gradient, query_offset(), query_stride_);
    }
    scatter(key_gradient_, key_count_, key_value_gradient, key_offset_, key_stride_);
    scatter(value_gradient_, key_count_, key_value_gradient, key_offset_ + value_column_,
            key_stride_);
  }

 private:
  void select(int64_t item) {
    const int64_t sequence = item / op_.key_heads();
    const int64_t key_head = item % op_.key_heads();
    const int64_t group = op_.heads / op_.key_heads();
    head_ = key_head * group;
    end_head_ = head_ + group;
    first_row_ = query_offsets_[sequence];
    end_row_ = query_offsets_[sequence + 1];
    row_ = first_row_;
    rows_ = 0;
    key_count_ = key_offsets_[sequence + 1] - key_offsets_[sequence];
    padded_keys_ = round_up(key_count_, key_multiple);
    key_offset_ = key_offsets_[sequence] * key_stride_ + key_head * depth_;
    gather(key_value_, key_offset_, key_stride_, key_count_, keys_);
    gather(key_value_, key_offset_ + value_column_, key_stride_, key_count_, values_);
    transpose_padded(keys_, transposed_keys_);
  }

  bool next_block() {
    row_ += rows_;
    if (row_ == end_row_ && ++head_ < end_head_) row_ = first_row_;
    rows_ = std::min(block_rows, end_row_ - row_);
    seen_ = keys_seen_by(rows_ - 1);
    padded_seen_ = round_up(seen_, key_multiple);
    return rows_ > 0;
  }

  int64_t keys_seen_by(int64_t row) const {
    return op_.causal ? row_ + row + 1 - first_row_ : key_count_;
  }
  int64_t query_offset() const { return row_ * query_stride_ + query_column_ + head_ * depth_; }
  int64_t output_offset() const { return row_ * width_ + head_ * depth_; }

  void gather(const Floats& from, int64_t offset, int64_t stride, int64_t rows, float* to) const {
    for (int64_t row = 0; row < rows; ++row) {
      from.copy_out(offset + row * stride, depth_, to + row * depth_);
    }
  }

  void scatter(const float* from, int64_t rows, const Floats& to, int64_t offset,
               int64_t stride) const {
    for (int64_t row = 0; row < rows; ++row) {
      to.copy_in(offset + row * stride, depth_, from + row * depth_);
    }
  }

  void transpose_padded(float* matrix, float* to) const {
    std::fill(matrix + key_count_ * depth_, matrix + padded_keys_ * depth_, 0.0F);
    transpose(vectors_, matrix, padded_keys_, depth_, to);
  }

  // scores[rows, keys] = block[rows, depth] * transposed[depth, keys]
  void score(const float* block, const float* transposed, float* scores) const {
    multiply(vectors_, {rows_, padded_seen_, depth_, block, depth_, 1, transposed, padded_keys_,
                        scores, padded_seen_});
  }

  // result[rows, depth] = weights[rows, keys] * matrix[keys, depth]
  void weigh(const float* weights, const float* matrix) const {
    multiply(vectors_,
             {rows_, depth_, seen_, weights, padded_seen_, 1, matrix, depth_, result_, depth_});
  }

  // sums[keys, depth] += weights[rows, keys]' * block[rows, depth]
  void collect(const float* weights, const float* block, float* sums) const {
    multiply(vectors_,
             {seen_, depth_, rows_, weights, 1, padded_seen_, block, depth_, sums, depth_, true});
  }

  void find_weights() {
    gather(query_, query_offset(), query_stride_, rows_, queries_);
    score(queries_, transposed_keys_, weights_);
    const auto count = static_cast<int32_t>(padded_seen_);
    const float scale = scale_;
    // One stage at a time over all rows: a short row alone would leave the processor waiting.
    float extremes[block_rows];
    for (int64_t row = 0; row < rows_; ++row) {
      float* scores = weights_ + row * count;
      const auto seen = static_cast<int32_t>(keys_seen_by(row));
#pragma omp simd
      for (int32_t key = 0; key < count; ++key) {
        const float scaled = scores[key] * scale;
        scores[key] = key < seen ? scaled : -std::numeric_limits<float>::infinity();
      }
      extremes[row] = maximum(scores, count);
    }
    for (int64_t row = 0; row < rows_; ++row) {
      float* scores = weights_ + row * count;
      extremes[row] = exponentiate(scores, extremes[row], count, scores);
    }
    for (int64_t row = 0; row < rows_; ++row) {
      scale_by(1 / extremes[row], count, weights_ + row * count);
    }
  }

  void drop(int64_t row, float* weights) const {
    masks_.apply(row_ + row, padded_seen_, weights, RowMask::attention_feature(head_, 0));
  }

  // Leaves the scores' gradient in weight_gradient_, and the weights after dropout in weights_.
  void softmax_backward(int64_t row) const {
    const int64_t count = padded_seen_;
    const float scale = scale_;
    float* weights = weights_ + row * count;
    float* gradient = weight_gradient_ + row * count;
    float* kept = kept_;
    copy_floats(weights, count, kept);
    drop(row, kept);
    const float expected = sum_over(count, [=](int64_t key) { return kept[key] * gradient[key]; });
#pragma omp simd
    for (int64_t key = 0; key < count; ++key) {
      gradient[key] = scale * (kept[key] * gradient[key] - weights[key] * expected);
      weights[key] = kept[key];
    }
  }

  const Attention& op_;
  VectorLevel vectors_;
  Floats query_;
  Floats key_value_;
  Masks masks_;
  const int32_t* query_offsets_;
  const int32_t* key_offsets_;
  int64_t depth_;
  int64_t width_;
  int64_t query_stride_;
  int64_t query_column_;
  int64_t key_stride_;
  int64_t value_column_;
  float scale_;

  // Scratch
  float *keys_, *values_, *transposed_keys_, *transposed_values_, *key_gradient_, *value_gradient_;
  float *queries_, *given_, *result_, *weights_, *weight_gradient_, *kept_;

  // The selected head and sequences
  int64_t head_ = 0;
  int64_t end_head_ = 0;
  int64_t first_row_ = 0;
  int64_t end_row_ = 0;
  int64_t key_offset_ = 0;
  int64_t key_count_ = 0;
  int64_t padded_keys_ = 0;

  // The block of queries, and the keys that any of them sees
  int64_t row_ = 0;
  int64_t rows_ = 0;
  int64_t seen_ = 0;
  int64_t padded_seen_ = 0;
};

Tensor padding_rows(const Tensor& tensor, const Sequences& sequences) {
  const int64_t used = sequences.offsets.data<int32_t>()[sequences.count()];
  return tensor.slice(used * tensor.columns(), {tensor.rows() - used, tensor.columns()});
}

void attention(CpuBackend& cpu, const Attention& op) {
  const Floats output(op.output);
  Team(cpu.resources(), Head::loop(op)).run([&](const Part& part) {
    Head head(op, cpu.resources().vectors, part.scratch);
    for (int64_t item = part.begin; item < part.end; ++item) head.forward(item, output);
  });
  cpu.fill_zero(padding_rows(op.output, op.queries));
}

void attention_backward(CpuBackend& cpu, const AttentionBackward& backward) {
  const Attention& op = backward.forward;
  const AttentionGradients& gradients = backward.gradients;
  const Floats given(gradients.output);
  const Floats query(gradients.query_holder());
  const Floats key_value(gradients.key_value);
  Team(cpu.resources(), Head::loop(op)).run([&](const Part& part) {
    Head head(op, cpu.resources().vectors, part.scratch);
    for (int64_t item = part.begin; item < part.end; ++item) {
      head.backward(item, given, query, key_value);
    }
  });
  if (gradients.query) cpu.fill_zero(padding_rows(gradients.query, op.queries));
  cpu.fill_zero(padding_rows(gradients.key_value, op.keys));
}

}  // namespace

void add_attention_kernels(Kernels& kernels) { kernels.add(attention, attention_backward); }

}  // namespace ringtrain::cpu
