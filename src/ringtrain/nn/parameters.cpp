#include "ringtrain/nn/parameters.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ringtrain/core/error.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/random.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {
namespace {

double draw(const Initializer& initializer, RandomStream& random) {
  switch (initializer.kind) {
    case Initializer::Kind::uniform:
      return initializer.scale * (2 * random.uniform() - 1);
    case Initializer::Kind::normal:
      return initializer.scale * random.normal();
    default:
      return initializer.scale;
  }
}

}  // namespace

Initializer Initializer::glorot(int64_t fan_in, int64_t fan_out, double gain) {
  return {Kind::uniform, std::sqrt(6 * gain / static_cast<double>(fan_in + fan_out))};
}

Destination Parameter::gradient_destination() {
  return {.tensor = gradient, .add = std::exchange(has_gradient, true)};
}

void Parameter::add_zero_gradient(Backend& backend) {
  if (!gradient_destination().add) backend.fill_zero(gradient);
}

Parameter& Parameters::declare(std::string name, Shape shape, Initializer initializer,
                               int64_t rows_multiple) {
  require(std::ranges::find(all_, name, &Parameter::name) == all_.end(),
          "the model declares two parameters named ", name);
  return all_.emplace_front(Parameter{.name = std::move(name),
                                      .shape = shape,
                                      .initializer = initializer,
                                      .stored_rows = round_up(shape.rows(), rows_multiple)});
}

int64_t Parameters::count() const {
  int64_t count = 0;
  for (const Parameter& parameter : all_) count += parameter.shape.elements();
  return count;
}

void Parameters::allocate(Backend& backend, DType compute, const FlatMemory& memory) {
  int64_t total = 0;
  for (Parameter& parameter : all_) {
    parameter.offset = total;
    parameter.extent = round_up(parameter.stored_rows * parameter.shape.columns(), alignment);
    total += parameter.extent;
  }
  total = round_up(total, memory.parts * alignment);
  const auto flat = [&](FlatMemory::Role role, DType dtype) {
    return memory.allocate ? memory.allocate(role, dtype, total) : zeros(backend, dtype, {total});
  };
  // First, since they gain most from memory that may run out.
  gradients_ = flat(FlatMemory::Role::gradients, DType::fp32);
  weights_ = flat(FlatMemory::Role::weights, DType::fp32);
  if (compute != DType::fp32) bf16_weights_ = flat(FlatMemory::Role::bf16_weights, compute);

  for (Parameter& parameter : all_) {
    const Shape stored = parameter.shape.with_rows(parameter.stored_rows);
    parameter.weight = weights_.slice(parameter.offset, stored);
    parameter.gradient = gradients_.slice(parameter.offset, stored);
    parameter.compute_weight =
        bf16_weights_ ? bf16_weights_.slice(parameter.offset, stored) : parameter.weight;
  }
}

void Parameters::initialize(Backend& backend, uint64_t seed) {
  for (const Parameter& parameter : all_) {
    RandomStream random(derive_key(seed, parameter.name));
    std::vector<float> values(static_cast<size_t>(parameter.shape.elements()));
    for (float& value : values) value = static_cast<float>(draw(parameter.initializer, random));
    write_tensor(backend, values.data(), parameter.within(weights_));
  }
  round_weights(backend);
}

void Parameters::round_weights(Backend& backend) const {
  if (bf16_weights_) backend.convert(weights_, 1, {bf16_weights_});
}

void Parameters::forget_gradients() {
  for (Parameter& parameter : all_) parameter.has_gradient = false;
}

Tensor zeros(Backend& backend, DType dtype, Shape shape) {
  Tensor tensor = backend.allocate(dtype, shape);
  backend.fill_zero(tensor);
  return tensor;
}

}  // namespace ringtrain
