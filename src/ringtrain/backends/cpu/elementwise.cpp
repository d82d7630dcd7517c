#include <cstring>

#include "ringtrain/backends/cpu/activations.h"
#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"
#include "ringtrain/core/error.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

/// Calls visit(offset, count) on each thread's share of a tensor's bytes.
template <class Visit>
void share_bytes(const Resources& resources, const Tensor& tensor, const Visit& visit) {
  constexpr int64_t line = 64;
  const auto bytes = static_cast<int64_t>(tensor.bytes());
  if (bytes == 0) return;
  // Moving a cache line takes about as long as four elements of another loop.
  Team(resources, {divide_up(bytes, line), 4}).run_plain([&](const Part& part) {
    visit(part.begin * line, std::min(part.end * line, bytes) - part.begin * line);
  });
}

// This is the first touch of the weights and the optimizer's state. So each part of them lands in
// the NUMA domain of the thread that has the same share of the update.
void fill_zero(CpuBackend& cpu, const FillZero& op) {
  share_bytes(cpu.resources(), op.output, [&](int64_t offset, int64_t count) {
    std::memset(static_cast<std::byte*>(op.output.raw()) + offset, 0, count);
  });
}

template <class From, class To>
void convert_elements(const From* from, float scale, bool add, int64_t count, To* to) {
  if (add) {
    for (int64_t at = 0; at < count; ++at) {
      to[at] = To(static_cast<float>(from[at]) * scale + static_cast<float>(to[at]));
    }
  } else {
    for (int64_t at = 0; at < count; ++at) to[at] = To(static_cast<float>(from[at]) * scale);
  }
}

template <class From, class To>
void convert_tensor(const Resources& resources, const Tensor& from, float scale,
                    const Destination& to) {
  const auto* source = from.data<From>();
  auto* target = to.tensor.data<To>();
  Team(resources, {.items = from.elements()}).run([&](const Part& part) {
    convert_elements(source + part.begin, scale, to.add, part.end - part.begin,
                     target + part.begin);
  });
}

template <class From>
auto converter_into(DType to) {
  return to == DType::bf16 ? convert_tensor<From, BFloat16> : convert_tensor<From, float>;
}

auto converter(DType from, DType to) {
  if (from == DType::uint8) return converter_into<uint8_t>(to);
  return from == DType::bf16 ? converter_into<BFloat16>(to) : converter_into<float>(to);
}

void convert(CpuBackend& cpu, const Convert& op) {
  converter(op.input.dtype(), op.output.tensor.dtype())(cpu.resources(), op.input, op.scale,
                                                        op.output);
}

template <class Operands, class Combine>
void binary(CpuBackend& cpu, const Operands& op) {
  const Floats left(op.left);
  const Floats right(op.right);
  const Floats output(op.output.tensor);
  Team(cpu.resources(), {op.left.elements(), 1, 2 * piece_size}).run([&](const Part& part) {
    for_each_piece(part.begin, part.end, [&](int64_t offset, int64_t count) {
      float* values = part.scratch;
      const float* one = left.read(offset, count, values);
      const float* other = right.read(offset, count, values + piece_size);
#pragma omp simd
      for (int64_t at = 0; at < count; ++at) values[at] = Combine()(one[at], other[at]);
      output.deliver(offset, count, values, op.output.add);
    });
  });
}

// Has compute(offset, count, values, a buffer) fill each piece of each row, and applies dropout.
template <class Compute>
void drop_pieces(CpuBackend& cpu, const Dropout& dropout, const Destination& to,
                 const Compute& compute) {
  const Floats output(to.tensor);
  const Masks masks(dropout);
  const int64_t width = to.tensor.columns();
  Team(cpu.resources(), {to.tensor.rows(), width, 2 * piece_size}).run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      for_each_piece(0, width, [&](int64_t column, int64_t count) {
        compute(row * width + column, count, part.scratch, part.scratch + piece_size);
        masks.apply(row, count, part.scratch, column);
        output.deliver(row * width + column, count, part.scratch, to.add);
      });
    }
  });
}

void activate(CpuBackend& cpu, const Activate& op) {
  const Floats input(op.input);
  drop_pieces(cpu, op.dropout, {op.output},
              [&](int64_t offset, int64_t count, float* values, float* buffer) {
                for_each_point(
                    op.activation, input.read(offset, count, buffer), count,
                    [=](int64_t at, activations::Point point) { values[at] = point.value; });
              });
}

void activate_backward(CpuBackend& cpu, const ActivateBackward& backward) {
  const Activate& op = backward.forward;
  const Floats input(op.input);
  const Floats given(backward.output_gradient);
  drop_pieces(cpu, op.dropout, backward.input_gradient,
              [&](int64_t offset, int64_t count, float* values, float* buffer) {
                given.copy_out(offset, count, values);
                if (op.activation == Activation::none) return;
                for_each_point(
                    op.activation, input.read(offset, count, buffer), count,
                    [=](int64_t at, activations::Point point) { values[at] *= point.slope; });
              });
}

void copy_columns(CpuBackend& cpu, const CopyColumns& op) {
  const Floats input(op.input);
  const Floats output(op.output.tensor);
  const int64_t input_width = op.input.columns();
  const int64_t output_width = op.output.tensor.columns();
  Team(cpu.resources(), {op.input.rows(), op.count, op.count}).run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      output.deliver(row * output_width + op.output_column, op.count,
                     input.read(row * input_width + op.input_column, op.count, part.scratch),
                     op.output.add);
    }
  });
}

}  // namespace

void CpuBackend::copy(const Tensor& from, const Tensor& to, Stream /*stream*/) {
  require(from.bytes() == to.bytes(), "cannot copy ", from.bytes(), " bytes into ", to.bytes());
  share_bytes(resources_, to, [&](int64_t offset, int64_t count) {
    std::memcpy(static_cast<std::byte*>(to.raw()) + offset,
                static_cast<const std::byte*>(from.raw()) + offset, count);
  });
}

void add_elementwise_kernels(Kernels& kernels) {
  kernels.add(fill_zero, convert, binary<Add, std::plus<>>, binary<Multiply, std::multiplies<>>,
              activate, activate_backward, copy_columns);
}

}  // namespace ringtrain::cpu
