// FlashAttention. A block of 64 queries meets its keys in tiles of 96, and skips the tiles that a
// causal mask hides. The forward pass keeps an online softmax: each query's largest score and sum
// so far, by which its output is rescaled when a tile brings a larger score. The backward pass
// computes each tile's weights again from the saved log-sum-exp.
//
// A tile is stored as [keys, queries]. Each query then has a lane of its own, so the softmax never
// sums across a vector, and the keys and values are never transposed.
#include "ringtrain/backends/cpu/flash_attention.h"

#include <cmath>
#include <limits>
#include <utility>

#include "ringtrain/backends/cpu/small_gemm.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

constexpr int64_t tile_keys = 96;
// The softmax takes this many queries at once, which is a multiple of every vector's lanes.
constexpr int query_group = 16;
constexpr float masked = -std::numeric_limits<float>::infinity();

}  // namespace

KeyHead::KeyHead(const Attention& op, int64_t sequence, int64_t query_head) {
  const int32_t* offsets = op.keys.offsets.data<int32_t>() + sequence;
  const int64_t head = query_head / (op.heads / op.key_heads());
  offset = offsets[0] * op.key_value.columns() + head * op.head_size();
  rows = offsets[1] - offsets[0];
}

int64_t FlashAttention::scratch(const Attention& op) {
  return 2 * round_up(op.keys.longest, query_group) * op.head_size() +
         QueryBlock::max_rows * (5 * op.head_size() + 2 * tile_keys);
}

FlashAttention::FlashAttention(const Attention& op, VectorLevel vectors, float* scratch)
    : op_(op),
      vectors_(vectors),
      depth_(op.head_size()),
      scale_(1 / std::sqrt(static_cast<float>(depth_))) {
  const auto take = [&](int64_t floats) { return std::exchange(scratch, scratch + floats); };
  for (float** matrix : {&keys_, &values_}) {
    *matrix = take(round_up(op.keys.longest, query_group) * depth_);
  }
  for (float** matrix : {&queries_, &transposed_queries_, &given_, &transposed_given_, &result_}) {
    *matrix = take(QueryBlock::max_rows * depth_);
  }
  for (float** tile : {&weights_, &weight_gradient_})
    *tile = take(QueryBlock::max_rows * tile_keys);
}

// Calls body(index in the tile, query, dropout's factor). Without dropout the loop has no hash.
template <class Body>
void FlashAttention::for_each_weight(int64_t first, int64_t count, const Body& body) const {
  const auto loop = [&, width = width_](const auto& factor) {
    for (int64_t key = 0; key < count; ++key) {
#pragma omp simd
      for (int64_t query = 0; query < width; ++query) {
        body(key * width + query, query, factor(key, query));
      }
    }
  };
  if (op_.dropout.rate == 0) return loop([](int64_t, int64_t) { return 1.0F; });
  const RowMask mask(op_.dropout.rate, RowMask::Seed{});
  const int64_t feature = RowMask::attention_feature(block_.head, first);
  loop([=, this](int64_t key, int64_t query) {
    return mask.with({first_seeds_[query], second_seeds_[query]})(feature + key);
  });
}

void FlashAttention::select(const KeyHead& head) {
  key_rows_ = head.rows;
  run_vectorised(vectors_, [&](auto /*lanes*/) {
    gather(op_.key_value, head.offset, head.rows, keys_);
    gather(op_.key_value, head.offset + op_.value_column(), head.rows, values_);
  });
}

void FlashAttention::forward(const QueryBlock& block) {
  run_vectorised(vectors_, [&](auto /*lanes*/) {
    start(block);
    attend();
    scatter_result(op_.output, output_offset());
    if (op_.log_sum_exp) copy_floats(log_sums_.data(), block.rows, saved_log_sums());
  });
}

void FlashAttention::backward(const QueryBlock& block, const AttentionGradients& gradients,
                              float* key_value_sums) {
  run_vectorised(vectors_, [&](auto /*lanes*/) {
    start(block);
    op_.output&& op_.log_sum_exp ? restore() : attend();
    gather(gradients.output, output_offset(), block.rows, given_);
    transpose_block(given_, transposed_given_);
    // The weighted mean of a query's weight gradients equals this product with its output.
    PerQuery means{};
    for (int64_t row = 0; row < block.rows; ++row) {
      const float* given = given_ + row * depth_;
      const float* output = result_ + row * depth_;
      means[row] = sum_over(depth_, [=](int64_t at) { return given[at] * output[at]; });
    }
    for (int64_t first = 0; first < block.keys; first += tile_keys) {
      const int64_t count = std::min(tile_keys, block.keys - first);
      find_scores(first, count);
      score(values_ + first * depth_, count, transposed_given_, weight_gradient_);
      for_each_weight(first, count,
                      [&, weights = weights_, gradient = weight_gradient_](
                          int64_t at, int64_t query, float kept) {
                        const float weight = exp_of_negative(weights[at] - log_sums_[query]);
                        gradient[at] = weight * (kept * gradient[at] - means[query]);
                        weights[at] = weight * kept;
                      });
      collect(weights_, count, given_, key_value_sums + (key_rows_ + first) * depth_);
      collect(weight_gradient_, count, queries_, key_value_sums + first * depth_);
      weigh(weight_gradient_, keys_ + first * depth_, count, first > 0);
    }
    scale_by(scale_, block.rows * depth_, result_);
    scatter_result(gradients.query_holder(), query_offset());
  });
}

void FlashAttention::start(const QueryBlock& block) {
  block_ = block;
  width_ = round_up(block.rows, query_group);
  gather(op_.query_holder(), query_offset(), block.rows, queries_);
  scale_by(scale_, block.rows * depth_, queries_);
  transpose_block(queries_, transposed_queries_);
  if (op_.dropout.rate == 0) return;
  const int64_t* row_keys = op_.dropout.row_keys.data<int64_t>() + block.row;
  for (int64_t row = 0; row < block.rows; ++row) {
    const RowMask::Seed seed = RowMask::seed_of(op_.dropout.site, row_keys[row]);
    first_seeds_[row] = seed.first;
    second_seeds_[row] = seed.second;
  }
}

// Leaves the block's output in result_, and its log-sum-exp in log_sums_.
void FlashAttention::attend() {
  largest_.fill(masked);
  sums_.fill(0);
  for (int64_t first = 0; first < block_.keys; first += tile_keys) {
    const int64_t count = std::min(tile_keys, block_.keys - first);
    find_scores(first, count);
    const PerQuery before = largest_;
    update_softmax(count);
    for (int64_t row = 0; first > 0 && row < block_.rows; ++row) {
      if (before[row] == largest_[row]) continue;
      scale_by(exp_of_negative(before[row] - largest_[row]), depth_, result_ + row * depth_);
    }
    if (op_.dropout.rate != 0) {
      for_each_weight(first, count, [weights = weights_](int64_t at, int64_t, float kept) {
        weights[at] *= kept;
      });
    }
    weigh(weights_, values_ + first * depth_, count, first > 0);
  }
  for (int64_t row = 0; row < block_.rows; ++row) {
    scale_by(1 / sums_[row], depth_, result_ + row * depth_);
    log_sums_[row] = largest_[row] + std::log(sums_[row]);
  }
}

// The same, from what the forward op saved.
void FlashAttention::restore() {
  gather(op_.output, output_offset(), block_.rows, result_);
  copy_floats(saved_log_sums(), block_.rows, log_sums_.data());
}

void FlashAttention::find_scores(int64_t first, int64_t count) {
  score(keys_ + first * depth_, count, transposed_queries_, weights_);
  if (!op_.causal) return;
  const int64_t first_query = block_.keys - block_.rows;
  for (int64_t key = std::max(first, first_query + 1); key < first + count; ++key) {
    std::fill_n(weights_ + (key - first) * width_, key - first_query, masked);
  }
}

// Turns the tile's scores into weights that are relative to the largest score so far.
void FlashAttention::update_softmax(int64_t count) {
  const int64_t width = width_;
  for (int64_t first = 0; first < width; first += query_group) {
    float* scores = weights_ + first;
    float largest[query_group];
    float sums[query_group];
    copy_floats(&largest_[first], query_group, largest);
    for (int64_t key = 0; key < count; ++key) {
#pragma omp simd
      for (int query = 0; query < query_group; ++query) {
        const float score = scores[key * width + query];
        largest[query] = largest[query] > score ? largest[query] : score;
      }
    }
#pragma omp simd
    for (int query = 0; query < query_group; ++query) {
      sums[query] =
          sums_[first + query] * exp_of_negative(largest_[first + query] - largest[query]);
    }
    for (int64_t key = 0; key < count; ++key) {
#pragma omp simd
      for (int query = 0; query < query_group; ++query) {
        float& score = scores[key * width + query];
        score = exp_of_negative(score - largest[query]);
        sums[query] += score;
      }
    }
    copy_floats(largest, query_group, &largest_[first]);
    copy_floats(sums, query_group, &sums_[first]);
  }
}

void FlashAttention::gather(const Tensor& from, int64_t offset, int64_t rows, float* to) const {
  const Floats source(from);
  const int64_t stride = from.columns();
  for (int64_t row = 0; row < rows; ++row) {
    source.copy_out(offset + row * stride, depth_, to + row * depth_);
  }
}

void FlashAttention::scatter_result(const Tensor& to, int64_t offset) const {
  const Floats target(to);
  const int64_t stride = to.columns();
  for (int64_t row = 0; row < block_.rows; ++row) {
    target.copy_in(offset + row * stride, depth_, result_ + row * depth_);
  }
}

void FlashAttention::transpose_block(float* block, float* to) const {
  std::fill(block + block_.rows * depth_, block + width_ * depth_, 0.0F);
  transpose(vectors_, block, width_, depth_, to);
}

// scores[keys, queries] = keys[keys, depth] * transposed[depth, queries]
void FlashAttention::score(const float* keys, int64_t count, const float* transposed,
                           float* scores) const {
  multiply(vectors_, {count, width_, depth_, keys, depth_, 1, transposed, width_, scores, width_});
}

// result[queries, depth] = weights[keys, queries]' * keys[keys, depth]
void FlashAttention::weigh(const float* weights, const float* keys, int64_t count, bool add) const {
  multiply(vectors_,
           {block_.rows, depth_, count, weights, 1, width_, keys, depth_, result_, depth_, add});
}

// sums[keys, depth] += weights[keys, queries] * block[queries, depth]
void FlashAttention::collect(const float* weights, int64_t count, const float* block,
                             float* sums) const {
  multiply(vectors_,
           {count, depth_, block_.rows, weights, width_, 1, block, depth_, sums, depth_, true});
}

int64_t FlashAttention::query_offset() const {
  return block_.row * op_.query_holder().columns() + op_.query_column() + block_.head * depth_;
}

float* FlashAttention::saved_log_sums() const {
  return op_.log_sum_exp.data<float>() + block_.head * op_.log_sum_exp.columns() + block_.row;
}

}  // namespace ringtrain::cpu
