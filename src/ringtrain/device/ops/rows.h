#pragma once

#include "ringtrain/device/ops/contract.h"

namespace ringtrain::ops {

/// output[row] = dropout(table[ids[row]] * scale + timing[positions[row]])
struct Embedding {
  static constexpr auto name = "embedding";
  Tensor ids;        ///< int32 [rows]
  Tensor positions;  ///< int32 [rows]
  Tensor table;      ///< fp32 or bf16 [vocabulary, width]
  Tensor timing;  ///< fp32 [positions, width], or absent. The backward op takes it as a constant.
  float scale = 1;
  Dropout dropout;
  Tensor output;  ///< fp32 [rows, width]

  Shape output_shape() const { return {ids.rows(), table.columns()}; }

  void validate_inputs(const auto& check) const {
    check.tensor("table", table, check.compute_type("table", table),
                 {table.rows(), table.columns()});
    check.optional("timing", timing, DType::fp32, {timing.rows(), table.columns()});
    check.indices("ids", ids, ids.rows(), 0, table.rows());
    if (timing) check.indices("positions", positions, ids.rows(), 0, timing.rows());
    check.dropout(dropout, ids.rows());
  }
  void validate(const auto& check) const {
    validate_inputs(check);
    check.tensor("output", output, DType::fp32, output_shape());
  }
};

struct EmbeddingBackward {
  static constexpr auto name = "embedding_backward";
  Embedding forward;           ///< Needs no output
  Tensor output_gradient;      ///< fp32
  Destination table_gradient;  ///< fp32. Overwriting zeroes the rows that no id names.

  void validate(const auto& check) const {
    forward.validate_inputs(check);
    check.tensor("the output's gradient", output_gradient, DType::fp32, forward.output_shape());
    check.tensor("the table's gradient", table_gradient.tensor, DType::fp32, forward.table.shape());
  }
};

/// output[row] = row indices[row] of `first` and `second` laid end to end.
struct GatherRows {
  static constexpr auto name = "gather_rows";
  Tensor first;    ///< T [any rows, width], or absent
  Tensor second;   ///< T [any rows, width]
  Tensor indices;  ///< int32 [rows]
  Tensor output;   ///< T [rows, width]

  void validate(const auto& check) const {
    const DType compute = check.compute_type("output", output);
    check.optional("first", first, compute, {first.rows(), output.columns()});
    check.tensor("second", second, compute, {second.rows(), output.columns()});
    check.indices("indices", indices, output.rows(), 0, first.rows() + second.rows());
  }
};

using RowOps = List<Embedding, EmbeddingBackward, GatherRows>;

}  // namespace ringtrain::ops
