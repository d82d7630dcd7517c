#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/layer.h"

namespace ringtrain::reference {
namespace {

// Calls term(row, out, in) for every term that the op sums.
template <class Term>
void for_each_term(const Linear& op, Term term) {
  const int64_t width = op.input.columns();
  for (int64_t row = 0; row < op.input.rows(); ++row) {
    for (int64_t out = 0; out < op.weight.rows(); ++out) {
      for (int64_t in = 0; in < width; ++in) term(row, out, in);
    }
  }
}

void linear(const Linear& op) {
  const Matrix input(op.input);
  const Matrix weight(op.weight);
  Matrix output(op.output.shape());
  for_each_term(op, [&](int64_t row, int64_t out, int64_t in) {
    output(row, out) += input(row, in) * weight(out, in);
  });
  add_bias_and_activate(op.bias, op.activation, output);
  apply_dropout(op.dropout, output);
  output.store({op.output});
}

void linear_backward(const LinearBackward& backward) {
  const Linear& op = backward.forward;
  const LayerGradients& gradients = backward.gradients;
  const Matrix input(op.input);
  const Matrix weight(op.weight);
  const Matrix gradient =
      gradient_before(op.activation, op.dropout.rate, op.output, gradients.output);
  Matrix input_gradient(op.input.shape());
  Matrix weight_gradient(op.weight.shape());
  for_each_term(op, [&](int64_t row, int64_t out, int64_t in) {
    input_gradient(row, in) += gradient(row, out) * weight(out, in);
    weight_gradient(out, in) += gradient(row, out) * input(row, in);
  });
  input_gradient.store(gradients.input);
  weight_gradient.store(gradients.weight);
  store_bias_gradient(gradient, gradients.bias);
}

}  // namespace

void add_linear_kernels(Kernels& kernels) { kernels.add(linear, linear_backward); }

}  // namespace ringtrain::reference
