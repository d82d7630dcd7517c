#include <cstring>

#include "ringtrain/backends/reference/activations.h"
#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

void fill_zero(const FillZero& op) {
  if (op.output.bytes() > 0) std::memset(op.output.raw(), 0, op.output.bytes());
}

void convert(const Convert& op) {
  Matrix values(op.input);
  for (double& value : values) value *= op.scale;
  values.store(op.output);
}

template <class Operands, class Combine>
void binary(const Operands& op) {
  Matrix values(op.left);
  const Matrix right(op.right);
  for (int64_t at = 0; at < values.size(); ++at) {
    values[at] = Combine()(values[at], right[at]);
  }
  values.store(op.output);
}

void activate(const Activate& op) {
  Matrix values(op.input);
  for (double& value : values) value = evaluate(op.activation, value).value;
  apply_dropout(op.dropout, values);
  values.store({op.output});
}

void activate_backward(const ActivateBackward& backward) {
  const Activate& op = backward.forward;
  const Matrix input(op.input);
  Matrix gradient(backward.output_gradient);
  apply_dropout(op.dropout, gradient);
  for (int64_t at = 0; at < input.size(); ++at) {
    gradient[at] *= evaluate(op.activation, input[at]).slope;
  }
  gradient.store(backward.input_gradient);
}

void copy_columns(const CopyColumns& op) {
  const Tensor& output = op.output.tensor;
  for (int64_t row = 0; row < output.rows(); ++row) {
    Matrix(op.input.slice(row * op.input.columns() + op.input_column, {op.count}))
        .store(
            {output.slice(row * output.columns() + op.output_column, {op.count}), op.output.add});
  }
}

}  // namespace

void add_elementwise_kernels(Kernels& kernels) {
  kernels.add(fill_zero, convert, binary<Add, std::plus<>>, binary<Multiply, std::multiplies<>>,
              activate, activate_backward, copy_columns);
}

}  // namespace ringtrain::reference
