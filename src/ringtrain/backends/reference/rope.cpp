#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

void rope(const Rope& op) {
  const Matrix table(op.table);
  Matrix values(op.values);
  const int64_t half = op.head_size() / 2;
  for (int64_t row = 0; row < op.values.rows(); ++row) {
    const int32_t position = op.positions.data<int32_t>()[row];
    for (int64_t head = 0; head < op.rotated_heads(); ++head) {
      for (int64_t pair = 0; pair < half; ++pair) {
        const double cosine = table(position, pair);
        const double sine = table(position, half + pair) * (op.inverse ? -1 : 1);
        const int64_t column = op.column_of(head) + pair;
        const double x = values(row, column);
        const double y = values(row, column + half);
        values(row, column) = x * cosine - y * sine;
        values(row, column + half) = y * cosine + x * sine;
      }
    }
  }
  values.store({op.values});
}

}  // namespace

void add_rope_kernels(Kernels& kernels) { kernels.add(rope); }

}  // namespace ringtrain::reference
