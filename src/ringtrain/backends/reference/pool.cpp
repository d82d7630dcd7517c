#include <algorithm>
#include <cmath>

#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

// Calls term(output index, input index, weight) for each input element that an output is made of.
template <class Term>
void for_each_term(const Pool& op, const Matrix& values, Term term) {
  const Shape& input = op.input.shape();
  const Shape output = op.output_shape();
  for (int64_t index = 0; index < output.elements(); ++index) {
    const int64_t channel = index % output[3];
    const int64_t left = index / output[3] % output[2] * op.stride - op.padding;
    const int64_t top = index / (output[3] * output[2]) % output[1] * op.stride - op.padding;
    const int64_t image = index / output.columns();
    std::vector<int64_t> window;
    for (int64_t y = std::max<int64_t>(top, 0); y < std::min(top + op.window_height, input[1]);
         ++y) {
      for (int64_t x = std::max<int64_t>(left, 0); x < std::min(left + op.window_width, input[2]);
           ++x) {
        window.push_back(((image * input[1] + y) * input[2] + x) * input[3] + channel);
      }
    }
    if (op.kind == Pool::Kind::max) {
      const auto order = [&](int64_t at) { return std::pair(std::isnan(values[at]), values[at]); };
      term(index, std::ranges::max(window, {}, order), 1.0);
    } else {
      for (const int64_t at : window) term(index, at, 1.0 / (op.window_height * op.window_width));
    }
  }
}

void pool(const Pool& op) {
  const Matrix input(op.input);
  Matrix output(op.output.shape());
  for_each_term(op, input, [&](int64_t to, int64_t from, double weight) {
    output[to] += weight * input[from];
  });
  output.store({op.output});
}

void pool_backward(const PoolBackward& backward) {
  const Pool& op = backward.forward;
  const Matrix given(backward.output_gradient);
  Matrix gradient(op.input.shape());
  for_each_term(op, Matrix(op.input), [&](int64_t to, int64_t from, double weight) {
    gradient[from] += weight * given[to];
  });
  gradient.store(backward.input_gradient);
}

}  // namespace

void add_pool_kernels(Kernels& kernels) { kernels.add(pool, pool_backward); }

}  // namespace ringtrain::reference
