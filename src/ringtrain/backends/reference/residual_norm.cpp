#include <cmath>

#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/backends/reference/layer.h"
#include "ringtrain/backends/reference/matrix.h"

namespace ringtrain::reference {
namespace {

void residual_norm(const ResidualNorm& op) {
  const Shape& shape = op.sum.shape();
  if (op.branch) {
    const Matrix residual(op.residual);
    Matrix joined(op.branch);
    add_bias_and_activate(op.branch_bias, Activation::none, joined);
    apply_dropout(op.dropout, joined);
    for (int64_t index = 0; index < joined.size(); ++index) joined[index] += residual[index];
    joined.store({op.sum});
  }

  const Matrix sum(op.sum);
  const Matrix gain(op.gain);
  const Matrix bias(op.bias);
  Matrix moments(op.moments.shape());
  Matrix output(shape);
  const int64_t width = shape.columns();
  for (int64_t row = 0; row < shape.rows(); ++row) {
    double mean = 0;
    for (int64_t column = 0; op.centered && column < width; ++column)
      mean += sum(row, column) / width;
    double variance = 0;
    for (int64_t column = 0; column < width; ++column) {
      variance += std::pow(sum(row, column) - mean, 2) / width;
    }
    const double scale = 1 / std::sqrt(variance + op.epsilon);
    moments(row, 0) = mean;
    moments(row, 1) = scale;
    for (int64_t column = 0; column < width; ++column) {
      output(row, column) = (sum(row, column) - mean) * scale * gain[column];
      if (op.bias) output(row, column) += bias[column];
    }
  }
  moments.store({op.moments});
  output.store({op.output});
}

void residual_norm_backward(const ResidualNormBackward& backward) {
  const ResidualNorm& op = backward.forward;
  const ResidualNormGradients& gradients = backward.gradients;
  const Shape& shape = op.sum.shape();

  const Matrix sum(op.sum);
  const Matrix gain(op.gain);
  const Matrix moments(op.moments);
  const Matrix given(gradients.output);
  Matrix sum_gradient(shape);
  Matrix gain_gradient(op.gain.shape());
  Matrix bias_gradient(op.gain.shape());
  const int64_t width = shape.columns();
  for (int64_t row = 0; row < shape.rows(); ++row) {
    const double scale = moments(row, 1);
    const auto normal = [&](int64_t column) {
      return (sum(row, column) - moments(row, 0)) * scale;
    };
    double through_mean = 0;
    double through_variance = 0;
    for (int64_t column = 0; column < width; ++column) {
      if (op.centered) through_mean += given(row, column) * gain[column] / width;
      through_variance += given(row, column) * gain[column] * normal(column) / width;
      gain_gradient[column] += given(row, column) * normal(column);
      bias_gradient[column] += given(row, column);
    }
    for (int64_t column = 0; column < width; ++column) {
      const double direct = given(row, column) * gain[column];
      sum_gradient(row, column) =
          scale * (direct - through_mean - normal(column) * through_variance);
    }
  }
  sum_gradient.store(gradients.sum);
  gain_gradient.store(gradients.gain);
  bias_gradient.store(gradients.bias);

  Matrix branch_gradient(gradients.sum.tensor);
  apply_dropout(op.dropout, branch_gradient);
  branch_gradient.store({gradients.branch});
  store_bias_gradient(branch_gradient, gradients.branch_bias);
}

}  // namespace

void add_residual_norm_kernels(Kernels& kernels) {
  kernels.add(residual_norm, residual_norm_backward);
}

}  // namespace ringtrain::reference
