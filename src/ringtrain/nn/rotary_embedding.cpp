#include "ringtrain/nn/rotary_embedding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "ringtrain/device/transfer.h"

namespace ringtrain {

RotaryEmbedding::RotaryEmbedding(int64_t head_size, double theta, const Scaling& scaling) {
  for (int64_t pair = 0; pair < head_size / 2; ++pair) {
    const double frequency = std::pow(theta, -2 * static_cast<double>(pair) / head_size);
    const double turns = frequency * scaling.original_length / (2 * std::numbers::pi);
    const double kept =
        std::clamp((turns - scaling.low_frequency_factor) /
                       (scaling.high_frequency_factor - scaling.low_frequency_factor),
                   0.0, 1.0);
    frequencies_.push_back(static_cast<float>(frequency * (kept + (1 - kept) / scaling.factor)));
  }
}

Variable RotaryEmbedding::operator()(Tape& tape, Variable projections, const PackedText& text,
                                     int64_t heads, int64_t key_value_heads) {
  if (table_.rows() < text.sequences.longest) grow_table(tape.backend(), text.sequences.longest);
  Variable rotated{writable(tape.backend(), std::move(projections.value))};
  if (tape.training()) rotated.gradient = Gradient(rotated.value);
  const ops::Rope forward{rotated.value, text.positions, table_, heads, key_value_heads};
  tape.backend().run(forward);

  const ops::Rope inverse{{}, text.positions, table_, heads, key_value_heads, /*inverse=*/true};
  tape.record(rotated, {projections.gradient}, {},
              [inverse, to = projections.gradient](Backend& backend, Tensor given) {
                ops::Rope op = inverse;
                op.values = writable(backend, std::move(given));
                backend.run(op);
                to.add(backend, op.values);
              });
  return rotated;
}

void RotaryEmbedding::grow_table(Backend& backend, int64_t positions) {
  const auto rows = static_cast<int64_t>(std::bit_ceil<uint64_t>(positions));
  const int64_t half = std::ssize(frequencies_);
  std::vector<float> table(static_cast<size_t>(rows * 2 * half));
  for (int64_t position = 0; position < rows; ++position) {
    for (int64_t pair = 0; pair < half; ++pair) {
      // Published weights were trained with the angle rounded to fp32.
      const float angle = static_cast<float>(position) * frequencies_[pair];
      table[2 * position * half + pair] = std::cos(angle);
      table[(2 * position + 1) * half + pair] = std::sin(angle);
    }
  }
  table_ = to_device(backend, table, {rows, 2 * half});
}

}  // namespace ringtrain
