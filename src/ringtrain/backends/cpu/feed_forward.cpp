#include "ringtrain/backends/cpu/activations.h"
#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

using activations::Point;

/// Calls visit(row, column, count) on pieces of the part's rows.
template <class Visit>
void for_each_row_piece(const Part& part, int64_t width, const Visit& visit) {
  for (int64_t row = part.begin; row < part.end; ++row) {
    for_each_piece(0, width, [&](int64_t column, int64_t count) { visit(row, column, count); });
  }
}

void bias_activate(CpuBackend& cpu, const BiasActivate& op) {
  const int64_t width = op.input.columns();
  const Floats input(op.input);
  const Floats output(op.output);
  const float* bias = op.bias.data<float>();
  Team(cpu.resources(), {op.input.rows(), width, 2 * piece_size}).run([&](const Part& part) {
    for_each_row_piece(part, width, [&](int64_t row, int64_t column, int64_t count) {
      const int64_t offset = row * width + column;
      float* sums = part.scratch;
      input.copy_out(offset, count, sums);
      add_scaled(1, bias + column, count, sums);
      float* values = output.draft(offset, sums + piece_size);
      for_each_point(op.activation, sums, count,
                     [=](int64_t at, Point point) { values[at] = point.value; });
      output.commit(offset, count, values);
    });
  });
}

void bias_activate_backward(CpuBackend& cpu, const BiasActivateBackward& backward) {
  const BiasActivate& op = backward.forward;
  const int64_t width = op.input.columns();
  const Floats input(op.input);
  const Floats gradient(backward.gradient);
  const float* bias = op.bias.data<float>();
  const Team team(cpu.resources(), {op.input.rows(), width, width + 2 * piece_size});
  team.run([&](const Part& part) {
    float* bias_gradient = part.scratch;
    std::fill_n(bias_gradient, width, 0.0F);
    for_each_row_piece(part, width, [&](int64_t row, int64_t column, int64_t count) {
      const int64_t offset = row * width + column;
      float* sums = part.scratch + width;
      input.copy_out(offset, count, sums);
      add_scaled(1, bias + column, count, sums);
      float* values = gradient.read(offset, count, sums + piece_size);
      for_each_point(op.activation, sums, count,
                     [=](int64_t at, Point point) { values[at] *= point.slope; });
      add_scaled(1, values, count, bias_gradient + column);
      gradient.commit(offset, count, values);
    });
  });
  store(team.add_up(width), backward.bias_gradient);
}

void swiglu(CpuBackend& cpu, const SwiGlu& op) {
  const int64_t width = op.output.columns();
  const Floats input(op.input);
  const Floats output(op.output);
  Team(cpu.resources(), {op.input.rows(), width, 3 * piece_size}).run([&](const Part& part) {
    for_each_row_piece(part, width, [&](int64_t row, int64_t column, int64_t count) {
      const int64_t offset = 2 * row * width + column;
      const float* up = input.read(offset + width, count, part.scratch + piece_size);
      float* values = output.draft(row * width + column, part.scratch + 2 * piece_size);
      for_each_point(Activation::silu, input.read(offset, count, part.scratch), count,
                     [=](int64_t at, Point gate) { values[at] = gate.value * up[at]; });
      output.commit(row * width + column, count, values);
    });
  });
}

void swiglu_backward(CpuBackend& cpu, const SwiGluBackward& backward) {
  const int64_t width = backward.output_gradient.columns();
  const Floats input(backward.forward.input);
  const Floats output_gradient(backward.output_gradient);
  const Floats input_gradient(backward.input_gradient.tensor);
  const Loop loop{backward.output_gradient.rows(), width, 5 * piece_size};
  Team(cpu.resources(), loop).run([&](const Part& part) {
    float* for_gate = part.scratch + 3 * piece_size;
    float* for_up = part.scratch + 4 * piece_size;
    for_each_row_piece(part, width, [&](int64_t row, int64_t column, int64_t count) {
      const int64_t offset = 2 * row * width + column;
      const float* up = input.read(offset + width, count, part.scratch + piece_size);
      const float* given =
          output_gradient.read(row * width + column, count, part.scratch + 2 * piece_size);
      for_each_point(Activation::silu, input.read(offset, count, part.scratch), count,
                     [=](int64_t at, Point gate) {
                       for_gate[at] = given[at] * up[at] * gate.slope;
                       for_up[at] = given[at] * gate.value;
                     });
      input_gradient.deliver(offset, count, for_gate, backward.input_gradient.add);
      input_gradient.deliver(offset + width, count, for_up, backward.input_gradient.add);
    });
  });
}

}  // namespace

void add_feed_forward_kernels(Kernels& kernels) {
  kernels.add(bias_activate, bias_activate_backward, swiglu, swiglu_backward);
}

}  // namespace ringtrain::cpu
