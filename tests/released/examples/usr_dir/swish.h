#pragma once

#include <ringtrain/training.h>

#include <cmath>

inline float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

/// A custom op: x * sigmoid(x). It computes on the host, so it works with every device.
inline ringtrain::Variable swish(ringtrain::Tape& tape, const ringtrain::Variable& input) {
  const std::vector<float> inputs = ringtrain::read_floats(tape.backend(), input.value);
  std::vector<float> outputs = inputs;
  for (float& value : outputs) value *= sigmoid(value);
  ringtrain::Variable output = tape.output(input.value.dtype(), input.value.shape());
  ringtrain::write_floats(tape.backend(), outputs, {output.value});

  tape.record({},
              [inputs, from = output.gradient, to = input.gradient](ringtrain::Backend& backend) {
                std::vector<float> gradient = ringtrain::read_floats(backend, from.take(backend));
                for (size_t at = 0; at < gradient.size(); ++at) {
                  const float gate = sigmoid(inputs[at]);
                  gradient[at] *= gate * (1 + inputs[at] * (1 - gate));
                }
                ringtrain::write_floats(backend, gradient, to.destination(backend));
              });
  return output;
}
