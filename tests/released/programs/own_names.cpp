// The release had no element-wise ops, so its users wrote their own, under the obvious names.
// Their calls must still reach their own functions when the library has ops of the same names.
#include <ringtrain/training.h>

#include <iostream>

#include "expect.h"

using namespace ringtrain;

namespace {

int own_calls = 0;

template <class Function>
Variable map_values(Tape& tape, const Variable& a, const Variable& b, Function function) {
  ++own_calls;
  std::vector<float> values = read_floats(tape.backend(), a.value);
  const std::vector<float> others = read_floats(tape.backend(), b.value);
  for (size_t at = 0; at < values.size(); ++at) values[at] = function(values[at], others[at]);
  Variable output = tape.output(a.value.dtype(), a.value.shape());
  write_floats(tape.backend(), values, {output.value});
  return output;
}

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

Variable add(Tape& tape, const Variable& a, const Variable& b) {
  return map_values(tape, a, b, [](float x, float y) { return x + y; });
}

Variable multiply(Tape& tape, const Variable& a, const Variable& b) {
  return map_values(tape, a, b, [](float x, float y) { return x * y; });
}

Variable scale(Tape& tape, const Variable& input, float factor) {
  return map_values(tape, input, input, [=](float x, float) { return factor * x; });
}

Variable relu(Tape& tape, const Variable& input) {
  return map_values(tape, input, input, [](float x, float) { return std::max(x, 0.0F); });
}

Variable sigmoid(Tape& tape, const Variable& input) {
  return map_values(tape, input, input, [](float x, float) { return sigmoid(x); });
}

}  // namespace

int main() {
  return run([](Communicator& world) {
    const OpenDevice device = open_device(world);
    Tape tape(*device.backend, DType::fp32, 0);
    const Variable x{to_device(*device.backend, std::vector<float>{1, 2}, {1, 2})};

    const Variable y = add(tape, multiply(tape, x, x), scale(tape, x, -1.5F));  // -0.5, 1
    const Variable z = sigmoid(tape, relu(tape, y));

    expect(own_calls == 5 && are_near(read_floats(tape.backend(), z.value), {0.5, sigmoid(1)}));
    std::cout << "passed\n";
  });
}
