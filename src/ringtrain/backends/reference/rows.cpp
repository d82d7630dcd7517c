#include <algorithm>

#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

void gather_rows(const GatherRows& op) {
  const int64_t width = op.output.columns();
  const int64_t earlier = op.first.rows();
  const Matrix first(op.first ? op.first : op.second);
  const Matrix second(op.second);
  Matrix output(op.output.shape());
  for (int64_t row = 0; row < op.output.rows(); ++row) {
    const int64_t from = op.indices.data<int32_t>()[row];
    for (int64_t column = 0; column < width; ++column) {
      output(row, column) = from < earlier ? first(from, column) : second(from - earlier, column);
    }
  }
  output.store({op.output});
}

void best_classes(const BestClasses& op) {
  const Matrix logits(op.logits);
  for (int64_t row = 0; row < op.logits.rows(); ++row) {
    int32_t best = 0;
    for (int32_t other = 1; other < op.classes; ++other) {
      if (logits(row, other) > logits(row, best)) best = other;
    }
    op.output.data<int32_t>()[row] = best;
  }
}

}  // namespace

void add_row_kernels(Kernels& kernels) { kernels.add(gather_rows, best_classes); }

}  // namespace ringtrain::reference
