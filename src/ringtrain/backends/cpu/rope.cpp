#include "ringtrain/backends/cpu/floats.h"
#include "ringtrain/backends/cpu/kernels.h"

namespace ringtrain::cpu {
namespace {

void rotate(const float* angles, int64_t half, float direction, float* head) {
#pragma omp simd
  for (int64_t pair = 0; pair < half; ++pair) {
    const float cosine = angles[pair];
    const float sine = angles[half + pair] * direction;
    const float x = head[pair];
    const float y = head[half + pair];
    head[pair] = x * cosine - y * sine;
    head[half + pair] = y * cosine + x * sine;
  }
}

void rope(CpuBackend& cpu, const Rope& op) {
  const Floats values(op.values);
  const int32_t* positions = op.positions.data<int32_t>();
  const float* table = op.table.data<float>();
  const int64_t width = op.values.columns();
  const int64_t size = op.head_size();
  Team(cpu.resources(), {op.values.rows(), width, size}).run([&](const Part& part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      for (int64_t head = 0; head < op.rotated_heads(); ++head) {
        const int64_t offset = row * width + op.column_of(head);
        float* features = values.read(offset, size, part.scratch);
        rotate(table + positions[row] * size, size / 2, op.inverse ? -1 : 1, features);
        values.commit(offset, size, features);
      }
    }
  });
}

}  // namespace

void add_rope_kernels(Kernels& kernels) { kernels.add(rope); }

}  // namespace ringtrain::cpu
