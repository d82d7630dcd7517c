#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

void embedding(CpuBackend& cpu, const Embedding& op) {
  const int32_t* ids = op.ids.data<int32_t>();
  const int32_t* positions = op.positions.data<int32_t>();
  const Floats table(op.table);
  const float* timing = op.timing.data<float>();
  auto* output = op.output.data<float>();
  const Masks masks(op.dropout);
  const int64_t width = op.table.columns();
  Team(cpu.resources(), {op.ids.rows(), width, width}).run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      float* values = output + row * width;
      if (timing != nullptr) {
        copy_floats(timing + positions[row] * width, width, values);
      } else {
        std::fill_n(values, width, 0.0F);
      }
      add_scaled(op.scale, table.read(ids[row] * width, width, part.scratch), width, values);
      masks.apply(row, width, values);
    }
  });
}

void embedding_backward(CpuBackend& cpu, const EmbeddingBackward& backward) {
  const Embedding& op = backward.forward;
  const int64_t width = backward.table_gradient.tensor.columns();
  const int64_t rows = op.ids.rows();
  const int32_t* ids = op.ids.data<int32_t>();
  const float* given = backward.output_gradient.data<float>();
  auto* table = backward.table_gradient.tensor.data<float>();
  const Masks masks(op.dropout);
  if (!backward.table_gradient.add) cpu.fill_zero(backward.table_gradient.tensor);
  // Each id belongs to one thread. They are dealt out in turn, because the frequent ones come
  // first.
  const Team team(cpu.resources(), {rows, width, width});
  team.run([&](const Part& part) {
    for (int64_t row = 0; row < rows; ++row) {
      if (ids[row] % team.size() != part.index) continue;
      copy_floats(given + row * width, width, part.scratch);
      masks.apply(row, width, part.scratch);
      add_scaled(op.scale, part.scratch, width, table + ids[row] * width);
    }
  });
}

}  // namespace

void add_embedding_kernels(Kernels& kernels) { kernels.add(embedding, embedding_backward); }

}  // namespace ringtrain::cpu
