#pragma once

#include "ringtrain/backends/reference/matrix.h"

/// What Linear and Convolution share. Channels are the last axis of the output.
namespace ringtrain::reference {

void add_bias_and_activate(const Tensor& bias, Activation activation, Matrix& output);

/// The gradient of what went into the activation.
Matrix gradient_before(Activation activation, float dropout_rate, const Tensor& output,
                       const Tensor& output_gradient);

void store_bias_gradient(const Matrix& gradient, const Destination& to);

}  // namespace ringtrain::reference
