#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

void embedding(const Embedding& op) {
  const Matrix table(op.table);
  const Matrix timing(op.timing);
  Matrix output(op.output.shape());
  for (int64_t row = 0; row < op.output.rows(); ++row) {
    const int32_t id = op.ids.data<int32_t>()[row];
    for (int64_t column = 0; column < op.output.columns(); ++column) {
      output(row, column) = table(id, column) * op.scale;
      if (op.timing) output(row, column) += timing(op.positions.data<int32_t>()[row], column);
    }
  }
  apply_dropout(op.dropout, output);
  output.store({op.output});
}

void embedding_backward(const EmbeddingBackward& backward) {
  const Embedding& op = backward.forward;
  Matrix given(backward.output_gradient);
  apply_dropout(op.dropout, given);
  Matrix gradient(op.table.shape());
  for (int64_t row = 0; row < backward.output_gradient.rows(); ++row) {
    const int32_t id = op.ids.data<int32_t>()[row];
    for (int64_t column = 0; column < backward.output_gradient.columns(); ++column) {
      gradient(id, column) += given(row, column) * op.scale;
    }
  }
  gradient.store(backward.table_gradient);
}

}  // namespace

void add_embedding_kernels(Kernels& kernels) { kernels.add(embedding, embedding_backward); }

}  // namespace ringtrain::reference
