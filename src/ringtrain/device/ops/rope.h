#pragma once

#include "ringtrain/device/ops/contract.h"

namespace ringtrain::ops {

/// Rotary position embedding (RoPE) of the keys and the queries, in place. Within a head, feature i
/// and feature i + head_size / 2 form a pair (x, y), which is turned by the position's angle i:
///   (x, y) = (x cos - y sin, y cos + x sin)
/// The inverse turns it back, and so is also the backward op.
struct Rope {
  static constexpr auto name = "rope";
  Tensor values;     ///< T [rows, columns]: all key heads, all value heads, then all query heads
  Tensor positions;  ///< int32 [rows]
  Tensor table;      ///< fp32 [positions, head size]: all cosines of a position, then its sines
  int64_t heads = 1;
  int64_t key_value_heads = 1;
  bool inverse = false;

  int64_t head_size() const { return table.columns(); }
  int64_t rotated_heads() const { return key_value_heads + heads; }
  /// The first column of one of the rotated heads.
  int64_t column_of(int64_t head) const {
    return (head < key_value_heads ? head : head + key_value_heads) * head_size();
  }

  void validate(const auto& check) const {
    check.tensor("table", table, DType::fp32, {table.rows(), head_size()});
    check.that(heads >= 1 && key_value_heads >= 1 && head_size() >= 2 && head_size() % 2 == 0,
               "it needs heads of an even size, not ", heads, " and ", key_value_heads, " of size ",
               head_size());
    check.tensor("values", values, check.compute_type("values", values),
                 {values.rows(), column_of(rotated_heads())});
    check.indices("positions", positions, values.rows(), 0, table.rows());
  }
};

using RopeOps = List<Rope>;

}  // namespace ringtrain::ops
