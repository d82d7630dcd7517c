#include <cstring>

#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

void gather_rows(CpuBackend& cpu, const GatherRows& op) {
  const int32_t* indices = op.indices.data<int32_t>();
  const int64_t earlier = op.first.rows();
  const size_t bytes = op.output.columns() * size_of(op.output.dtype());
  const auto row_of = [&](const Tensor& tensor, int64_t row) {
    return static_cast<std::byte*>(tensor.raw()) + row * bytes;
  };
  Team(cpu.resources(), {op.output.rows(), op.output.columns()}).run_plain([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      const int64_t from = indices[row];
      std::memcpy(row_of(op.output, row),
                  from < earlier ? row_of(op.first, from) : row_of(op.second, from - earlier),
                  bytes);
    }
  });
}

void best_classes(CpuBackend& cpu, const BestClasses& op) {
  const Floats logits(op.logits);
  auto* best = op.output.data<int32_t>();
  const int64_t columns = op.logits.columns();
  Team(cpu.resources(), {op.logits.rows(), columns, columns}).run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      const float* values = logits.read(row * columns, op.classes, part.scratch);
      const float* last = values + op.classes - 1;
      best[row] =
          static_cast<int32_t>(std::find(values, last, maximum(values, op.classes)) - values);
    }
  });
}

}  // namespace

void add_row_kernels(Kernels& kernels) { kernels.add(gather_rows, best_classes); }

}  // namespace ringtrain::cpu
