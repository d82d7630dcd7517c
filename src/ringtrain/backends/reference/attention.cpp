#include <algorithm>
#include <cmath>

#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

// One query row in one head, and the keys that it sees.
struct QueryHead {
  int64_t row;
  int64_t first_key;
  int64_t head_size;
  // The head's first columns
  int64_t query_column;
  int64_t key_column;
  int64_t value_column;
  int64_t output_column;
  double scale;
  std::vector<double> weights;  // The softmax
  std::vector<double> kept;     // Dropout's factors
};

void find_weights(const Matrix& query, const Matrix& key_value, QueryHead& one) {
  std::vector<double>& weights = one.weights;
  for (int64_t key = 0; key < std::ssize(weights); ++key) {
    for (int64_t at = 0; at < one.head_size; ++at) {
      weights[key] += query(one.row, one.query_column + at) *
                      key_value(one.first_key + key, one.key_column + at) * one.scale;
    }
  }
  const double largest = std::ranges::max(weights);
  double total = 0;
  for (double& weight : weights) total += weight = std::exp(weight - largest);
  for (double& weight : weights) weight /= total;
}

template <class Visit>
void for_each_query_head(const Attention& op, const Matrix& query, const Matrix& key_value,
                         Visit visit) {
  const auto* queries = op.queries.offsets.data<int32_t>();
  const auto* keys = op.keys.offsets.data<int32_t>();
  const int64_t depth = op.head_size();
  for (int64_t sequence = 0; sequence < op.queries.count(); ++sequence) {
    for (int64_t row = queries[sequence]; row < queries[sequence + 1]; ++row) {
      const int64_t seen = (op.causal ? row + 1 : keys[sequence + 1]) - keys[sequence];
      const RowMask mask = mask_of(op.dropout, row);
      for (int64_t head = 0; head < op.heads; ++head) {
        const int64_t key_head = head / (op.heads / op.key_heads());
        QueryHead one{.row = row,
                      .first_key = keys[sequence],
                      .head_size = depth,
                      .query_column = op.query_column() + head * depth,
                      .key_column = key_head * depth,
                      .value_column = op.value_column() + key_head * depth,
                      .output_column = head * depth,
                      .scale = 1 / std::sqrt(depth),
                      .weights = std::vector<double>(seen)};
        find_weights(query, key_value, one);
        for (int64_t key = 0; key < seen; ++key) {
          one.kept.push_back(mask(RowMask::attention_feature(head, key)));
        }
        visit(one);
      }
    }
  }
}

void attention(const Attention& op) {
  const Matrix key_value(op.key_value);
  Matrix output(op.output.shape());
  for_each_query_head(op, Matrix(op.query_holder()), key_value, [&](const QueryHead& one) {
    for (int64_t key = 0; key < std::ssize(one.weights); ++key) {
      for (int64_t at = 0; at < one.head_size; ++at) {
        output(one.row, one.output_column + at) +=
            one.weights[key] * one.kept[key] *
            key_value(one.first_key + key, one.value_column + at);
      }
    }
  });
  output.store({op.output});
}

void attention_backward(const AttentionBackward& backward) {
  const Attention& op = backward.forward;
  const AttentionGradients& gradients = backward.gradients;
  const Matrix query(op.query_holder());
  const Matrix key_value(op.key_value);
  const Matrix given(gradients.output);
  Matrix key_value_gradient(op.key_value.shape());
  Matrix separate_query_gradient(op.query.shape());
  Matrix& query_gradient = op.query ? separate_query_gradient : key_value_gradient;
  for_each_query_head(op, query, key_value, [&](const QueryHead& one) {
    const int64_t seen = std::ssize(one.weights);
    std::vector<double> weight_gradients(seen);
    double expected = 0;
    for (int64_t key = 0; key < seen; ++key) {
      const int64_t key_row = one.first_key + key;
      for (int64_t at = 0; at < one.head_size; ++at) {
        const double kept = given(one.row, one.output_column + at) * one.kept[key];
        weight_gradients[key] += kept * key_value(key_row, one.value_column + at);
        key_value_gradient(key_row, one.value_column + at) += kept * one.weights[key];
      }
      expected += one.weights[key] * weight_gradients[key];
    }
    for (int64_t key = 0; key < seen; ++key) {
      const int64_t key_row = one.first_key + key;
      const double score = one.weights[key] * (weight_gradients[key] - expected) * one.scale;
      for (int64_t at = 0; at < one.head_size; ++at) {
        query_gradient(one.row, one.query_column + at) +=
            score * key_value(key_row, one.key_column + at);
        key_value_gradient(key_row, one.key_column + at) +=
            score * query(one.row, one.query_column + at);
      }
    }
  });
  separate_query_gradient.store({gradients.query});
  key_value_gradient.store({gradients.key_value});
}

}  // namespace

void add_attention_kernels(Kernels& kernels) { kernels.add(attention, attention_backward); }

}  // namespace ringtrain::reference
