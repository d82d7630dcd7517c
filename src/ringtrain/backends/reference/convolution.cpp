#include <algorithm>

#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/layer.h"

namespace ringtrain::reference {
namespace {

// Calls term(output index, input index, weight index) for every term that the op sums.
template <class Term>
void for_each_term(const Convolution& op, const Shape& output, Term term) {
  const Shape& input = op.input.shape();
  const Shape& filter = op.weight.shape();
  const int64_t taps = filter[1] * filter[2];
  for (int64_t place = 0; place < output[0] * output[1] * output[2]; ++place) {
    const int64_t image = place / (output[1] * output[2]);
    const int64_t top = place / output[2] % output[1] * op.stride - op.padding;
    const int64_t left = place % output[2] * op.stride - op.padding;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t y = top + tap / filter[2];
      const int64_t x = left + tap % filter[2];
      if (y < 0 || y >= input[1] || x < 0 || x >= input[2]) continue;
      const int64_t pixel = (image * input[1] + y) * input[2] + x;
      for (int64_t out = 0; out < output[3]; ++out) {
        for (int64_t in = 0; in < input[3]; ++in) {
          term(place * output[3] + out, pixel * input[3] + in, (out * taps + tap) * input[3] + in);
        }
      }
    }
  }
}

void convolution(const Convolution& op) {
  const Matrix input(op.input);
  const Matrix weight(op.weight);
  Matrix output(op.output.shape());
  for_each_term(op, op.output.shape(), [&](int64_t to, int64_t from, int64_t tap) {
    output[to] += input[from] * weight[tap];
  });
  add_bias_and_activate(op.bias, op.activation, output);
  output.store({op.output});
}

void convolution_backward(const ConvolutionBackward& backward) {
  const Convolution& op = backward.forward;
  const LayerGradients& gradients = backward.gradients;
  const Matrix input(op.input);
  const Matrix weight(op.weight);
  const Matrix gradient = gradient_before(op.activation, 0, op.output, gradients.output);
  Matrix input_gradient(op.input.shape());
  Matrix weight_gradient(op.weight.shape());
  for_each_term(op, gradients.output.shape(), [&](int64_t to, int64_t from, int64_t tap) {
    input_gradient[from] += gradient[to] * weight[tap];
    weight_gradient[tap] += gradient[to] * input[from];
  });
  input_gradient.store(gradients.input);
  weight_gradient.store(gradients.weight);
  store_bias_gradient(gradient, gradients.bias);
}

Tensor temporary(DType dtype, const Shape& shape) {
  const auto bytes = std::make_shared<std::vector<std::byte>>(shape.elements() * size_of(dtype));
  return {std::shared_ptr<void>(bytes, bytes->data()), dtype, shape};
}

// The convolution alone, after it has run.
Convolution convolved(const PooledConvolution& op) {
  Convolution first = op.convolution;
  first.output = temporary(op.output.dtype(), first.output_shape());
  convolution(first);
  return first;
}

void pooled_convolution(const PooledConvolution& op) {
  Pool pool = op.pool_of(convolved(op).output);
  pool.output = op.output;
  all_kernels().run(pool);
}

void pooled_convolution_backward(const PooledConvolutionBackward& backward) {
  const Convolution first = convolved(backward.forward);
  const Pool pool = backward.forward.pool_of(first.output);
  LayerGradients unpooled = backward.gradients;
  unpooled.output = temporary(first.output.dtype(), first.output.shape());
  all_kernels().run(PoolBackward{pool, backward.gradients.output, {unpooled.output}});
  convolution_backward({first, unpooled});
}

}  // namespace

void add_convolution_kernels(Kernels& kernels) {
  kernels.add(convolution, convolution_backward, pooled_convolution, pooled_convolution_backward);
}

}  // namespace ringtrain::reference
