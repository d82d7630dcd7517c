#pragma once

#include "ringtrain/backends/cuda/kernels.cuh"

/// The kernels around attention's batched GEMMs. A panel is one head of one sequence, padded
/// with zeros to the same length as all others; a warp takes one of its rows.
namespace ringtrain::cuda::unfused {

/// A range of panels. They are numbered by sequence, and within a sequence by head.
struct Panels {
  int64_t first;
  int64_t count;
  int64_t heads;
  int64_t length;  ///< With padding
  int64_t group;   ///< How many adjacent panels stand for one head of the packed tensor
};

/// Where this warp's row of a panel lies among the packed rows.
struct PanelRow {
  __device__ PanelRow(const Panels& panels, const int32_t* offsets)
      : position(warp_index() % panels.length) {
    const int64_t panel = panels.first + warp_index() / panels.length;
    sequence = panel / panels.heads;
    head = panel % panels.heads;
    packed_row = offsets[sequence] + position;
    is_padding = packed_row >= offsets[sequence + 1];
  }

  __device__ static bool is_spare(const Panels& panels) {
    return warp_index() >= panels.count * panels.length;
  }

  int64_t position;
  int64_t sequence;
  int64_t head;
  int64_t packed_row;
  bool is_padding;
};

template <class T>
RINGTRAIN_KERNEL gather_panels(const T* __restrict__ packed, int64_t columns,
                               const int32_t* offsets, Panels panels, int64_t depth,
                               T* __restrict__ padded) {
  if (PanelRow::is_spare(panels)) return;
  const PanelRow row(panels, offsets);
  const int64_t start = row.packed_row * columns + row.head / panels.group * depth;
  for (int64_t feature = lane(); feature < depth; feature += warp_threads) {
    padded[warp_index() * depth + feature] =
        row.is_padding ? static_cast<T>(0.0F) : packed[start + feature];
  }
}

/// The first panel of a group writes the sum of them all.
template <class T>
RINGTRAIN_KERNEL scatter_panels(T* __restrict__ packed, int64_t columns, const int32_t* offsets,
                                Panels panels, int64_t depth, const T* __restrict__ padded) {
  if (PanelRow::is_spare(panels)) return;
  const PanelRow row(panels, offsets);
  if (row.is_padding || row.head % panels.group != 0) return;
  const int64_t start = row.packed_row * columns + row.head / panels.group * depth;
  for (int64_t feature = lane(); feature < depth; feature += warp_threads) {
    float sum = 0;
    for (int64_t member = 0; member < panels.group; ++member) {
      sum += widen(padded[(warp_index() + member * panels.length) * depth + feature]);
    }
    packed[start + feature] = static_cast<T>(sum);
  }
}

/// Only the device knows where the last sequence ends.
template <class T>
RINGTRAIN_KERNEL zero_padding_rows(T* packed, const int32_t* offsets, int64_t sequences,
                                   int64_t rows, int64_t columns) {
  const int64_t row = warp_index();
  if (row >= rows || row < offsets[sequences]) return;
  for (int64_t column = lane(); column < columns; column += warp_threads) {
    packed[row * columns + column] = static_cast<T>(0.0F);
  }
}

/// How scores become weights.
struct Weighing {
  Panels queries;
  int64_t key_length;  ///< With padding
  float scale;
  bool causal;
  Masks masks;
};

/// The softmax of this warp's row of scores. All lanes must construct it together.
class WeightRow {
 public:
  __device__ WeightRow(const float* scores, const int32_t* query_offsets,
                       const int32_t* key_offsets, const Weighing& weighing)
      : scores_(scores + warp_index() * weighing.key_length), scale_(weighing.scale) {
    const PanelRow row(weighing.queries, query_offsets);
    if (row.is_padding) return;
    head_ = row.head;
    mask_ = weighing.masks.of_row(row.packed_row);
    visible_ = weighing.causal ? row.position + 1
                               : key_offsets[row.sequence + 1] - key_offsets[row.sequence];
    float largest = scores_[0];
    for (int64_t key = lane(); key < visible_; key += warp_threads) {
      largest = fmaxf(largest, scores_[key]);
    }
    largest_ = across_warp(largest, Largest{});
    float total = 0;
    for (int64_t key = lane(); key < visible_; key += warp_threads) total += unnormalized(key);
    inverse_total_ = 1 / across_warp(total, Sum{});
  }

  /// Keys from here on have no weight.
  __device__ int64_t visible() const { return visible_; }
  __device__ float weight(int64_t key) const { return unnormalized(key) * inverse_total_; }
  __device__ float dropout(int64_t key) const {
    return mask_(RowMask::attention_feature(head_, key));
  }

 private:
  __device__ float unnormalized(int64_t key) const {
    return expf((scores_[key] - largest_) * scale_);
  }

  const float* scores_;
  float scale_;
  int64_t head_ = 0;
  int64_t visible_ = 0;
  RowMask mask_;
  float largest_ = 0;
  float inverse_total_ = 0;
};

template <class T>
RINGTRAIN_KERNEL weigh(const float* scores, const int32_t* query_offsets,
                       const int32_t* key_offsets, Weighing weighing, T* weights) {
  if (PanelRow::is_spare(weighing.queries)) return;
  const WeightRow row(scores, query_offsets, key_offsets, weighing);
  weights += warp_index() * weighing.key_length;
  for (int64_t key = lane(); key < weighing.key_length; key += warp_threads) {
    weights[key] = static_cast<T>(key < row.visible() ? row.weight(key) * row.dropout(key) : 0);
  }
}

/// Gives the weights as weigh() does, and the scores' gradient from theirs.
template <class T>
RINGTRAIN_KERNEL weigh_backward(const float* scores, const float* weight_gradients,
                                const int32_t* query_offsets, const int32_t* key_offsets,
                                Weighing weighing, T* weights, T* score_gradients) {
  if (PanelRow::is_spare(weighing.queries)) return;
  const WeightRow row(scores, query_offsets, key_offsets, weighing);
  const int64_t start = warp_index() * weighing.key_length;
  float expected = 0;
  for (int64_t key = lane(); key < row.visible(); key += warp_threads) {
    expected += row.weight(key) * row.dropout(key) * weight_gradients[start + key];
  }
  expected = across_warp(expected, Sum{});

  for (int64_t key = lane(); key < weighing.key_length; key += warp_threads) {
    float dropped = 0;
    float gradient = 0;
    if (key < row.visible()) {
      const float weight = row.weight(key);
      dropped = weight * row.dropout(key);
      gradient = (dropped * weight_gradients[start + key] - weight * expected) * weighing.scale;
    }
    weights[start + key] = static_cast<T>(dropped);
    score_gradients[start + key] = static_cast<T>(gradient);
  }
}

}  // namespace ringtrain::cuda::unfused
