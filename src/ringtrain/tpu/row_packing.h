#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ringtrain/data/share_plan.h"

/// XLA compiles a step for one shape, so examples are packed into rows of a fixed length. Each
/// example is a segment of its row, and attention stays within a segment.
namespace ringtrain {

struct RowShape {
  int64_t rows = 0;
  int64_t length = 0;
};

/// A batch's examples in as many micro-batches of one shape as they need.
class PackedRows {
 public:
  /// The planes of a micro-batch, in the order in which the worker reads them. Padding has the
  /// segment 0 and the label `unscored_token`.
  enum Plane : uint8_t {
    input_ids,
    input_positions,
    input_segments,
    target_ids,  ///< Shifted right, as in TextBatch
    target_positions,
    target_segments,
    labels,
    plane_count
  };

  /// No example may be longer than a row. `examples` must outlive this object.
  PackedRows(const TextExamples& examples, RowShape shape);

  int64_t used_rows() const { return used_rows_; }
  int64_t micro_batches() const;
  /// [plane_count, rows, length]
  std::vector<int32_t> micro_batch(int64_t index) const;
  /// Takes a value for each cell of all micro-batches, and gives those of the target tokens in
  /// their original order.
  std::vector<int32_t> unpack(std::span<const int32_t> cells) const;

 private:
  struct Place {
    int64_t row = 0;
    int32_t segment = 0;
    int32_t input_column = 0;
    int32_t target_column = 0;
  };

  const TextExamples& examples_;
  RowShape shape_;
  std::vector<Place> places_;  ///< By example
  int64_t used_rows_ = 0;
};

/// The shortest row that suits a TPU and holds every example that training uses.
int64_t row_length_for(Split& split, int64_t max_length);

/// The shape that holds each of the next batches in `micro_batches` parts, with equally many rows
/// on each device. `batches` must give them whole.
RowShape choose_shape(Split& split, SharePlan& batches, int64_t length, int64_t micro_batches,
                      int64_t devices);

/// Evaluation takes examples of any length. If they need longer rows, it uses fewer.
RowShape widen_to_fit(RowShape shape, const TextExamples& examples, int64_t devices);

}  // namespace ringtrain
