#include "ringtrain/backends/reference/activations.h"
#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/layer.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

Matrix biased_input(const BiasActivate& op) {
  Matrix values(op.input);
  add_bias_and_activate(op.bias, Activation::none, values);
  return values;
}

void bias_activate(const BiasActivate& op) {
  Matrix values = biased_input(op);
  for (double& value : values) value = evaluate(op.activation, value).value;
  values.store({op.output});
}

void bias_activate_backward(const BiasActivateBackward& backward) {
  const Matrix input = biased_input(backward.forward);
  Matrix gradient(backward.gradient);
  for (int64_t at = 0; at < input.size(); ++at) {
    gradient[at] *= evaluate(backward.forward.activation, input[at]).slope;
  }
  gradient.store({backward.gradient});
  store_bias_gradient(gradient, backward.bias_gradient);
}

void swiglu(const SwiGlu& op) {
  const Matrix input(op.input);
  Matrix output(op.output.shape());
  const int64_t width = op.output.columns();
  for (int64_t row = 0; row < op.output.rows(); ++row) {
    for (int64_t column = 0; column < width; ++column) {
      output(row, column) =
          evaluate(Activation::silu, input(row, column)).value * input(row, width + column);
    }
  }
  output.store({op.output});
}

void swiglu_backward(const SwiGluBackward& backward) {
  const Matrix input(backward.forward.input);
  const Matrix given(backward.output_gradient);
  Matrix gradient(backward.forward.input.shape());
  const int64_t width = backward.output_gradient.columns();
  for (int64_t row = 0; row < backward.output_gradient.rows(); ++row) {
    for (int64_t column = 0; column < width; ++column) {
      const Point gate = evaluate(Activation::silu, input(row, column));
      gradient(row, column) = given(row, column) * input(row, width + column) * gate.slope;
      gradient(row, width + column) = given(row, column) * gate.value;
    }
  }
  gradient.store(backward.input_gradient);
}

}  // namespace

void add_feed_forward_kernels(Kernels& kernels) {
  kernels.add(bias_activate, bias_activate_backward, swiglu, swiglu_backward);
}

}  // namespace ringtrain::reference
